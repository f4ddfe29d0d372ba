//! A guest's requests over HTTPS.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::server::{SERVE, Server, scene};
use crate::http::Message;

// The guest's statuses for cases of `error-code`.
const TLS_PROTOCOL_ERROR: u16 = 412;
const TLS_CERTIFICATE_ERROR: u16 = 413;

/// Starts a server that echoes, with a new certificate for `name`. It gives its address and that certificate.
fn echo(name: &str) -> (String, String) {
    let made = rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated)]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(
        config
            .with_single_cert(vec![made.cert.der().clone()], key.into())
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
            if let Some(Message { body, .. }) = Message::read(&mut BufReader::new(&mut stream)) {
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                )
                .unwrap();
            }
        }
    });
    (address, made.cert.pem())
}

#[test]
fn a_server_is_trusted_only_with_a_known_certificate_for_its_name() {
    let (trusted, misnamed, unknown) = (echo("127.0.0.1"), echo("localhost"), echo("127.0.0.1"));
    let scene = scene().file("roots.pem", trusted.1 + &misnamed.1);
    let mut command = scene.command(&format!("{SERVE} -S http guest.wasm"));
    let server = Server::spawn(
        command
            .env("SSL_CERT_FILE", "roots.pem")
            .env_remove("SSL_CERT_DIR"),
    );
    assert_eq!(
        server.get(&format!("/g{}", trusted.0)),
        (200, "hello 1".into())
    );
    for address in [misnamed.0, unknown.0] {
        assert_eq!(server.get(&format!("/g{address}")).0, TLS_CERTIFICATE_ERROR);
    }
}

#[test]
fn https_is_never_sent_in_the_clear() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let peer = thread::spawn(move || {
        let mut first = [0];
        listener.accept().unwrap().0.read_exact(&mut first).unwrap();
        first[0]
    });
    assert_eq!(
        Server::start("-S http").get(&format!("/g{address}")).0,
        TLS_PROTOCOL_ERROR
    );
    assert_eq!(peer.join().unwrap(), 22, "a handshake record");
}
