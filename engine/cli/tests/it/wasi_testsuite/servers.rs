//! The servers that a test sends requests to, each on a free port of loopback.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use super::specification::{Endpoint, Response, Server};
use crate::http::{Message, lines};

pub fn start(server: Server) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    if server.kind != "closed" {
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                if let Some(request) = Message::read(&mut BufReader::new(&stream)) {
                    // The guest need not read it.
                    let _ = stream.write_all(answer(&server.endpoints, request).as_bytes());
                }
            }
        });
    }
    address
}

fn answer(endpoints: &[Endpoint], request: Message) -> String {
    let (method, path) = (&request.line[0], &request.line[1]);
    let endpoint = endpoints
        .iter()
        .find(|its| (&its.method, &its.path) == (method, path));
    let plain = |status, body| Response {
        status,
        body,
        ..Response::default()
    };
    let (response, mut head) = match endpoint.map(|endpoint| (&*endpoint.mode, &endpoint.response))
    {
        None => (plain(404, None), String::new()),
        Some(("echo-body", _)) => (plain(200, Some(request.body)), String::new()),
        Some(("echo-headers", _)) => {
            let mut head = format!("x-request-method: {method}\r\nx-request-path: {path}\r\n");
            for (prefix, fields) in [("echo", &request.headers), ("trailer", &request.trailers)] {
                head.extend(
                    fields
                        .iter()
                        .map(|(name, value)| format!("x-{prefix}-{name}: {value}\r\n")),
                );
            }
            (plain(200, None), head)
        }
        Some((_, response)) => (response.clone(), lines(&response.headers)),
    };
    let mut body = response.body.unwrap_or_default();
    if let Some(chunks) = response.chunks {
        head += "transfer-encoding: chunked\r\n";
        body = chunks
            .iter()
            .map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len()))
            .collect();
        body += &format!("0\r\n{}\r\n", lines(&response.trailers));
    } else {
        head += &format!("content-length: {}\r\n", body.len());
    }
    let body = if method == "HEAD" { "" } else { &body };
    format!(
        "HTTP/1.1 {} \r\nconnection: close\r\n{head}\r\n{body}",
        response.status
    )
}
