//! A WASI 0.3 service. `/echo` copies its body, `/forward` hands it back unread, and `/wait` sleeps for 20 s.

use wasip3::http::types::{ErrorCode, Fields, Request, Response};
use wasip3::wit_bindgen::StreamResult;
use wasip3::{spawn_local, wit_future, wit_stream};

struct Service;

wasip3::http::service::export!(Service);

impl wasip3::exports::http::handler::Guest for Service {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        let path = request.get_path_with_query().unwrap_or_default();
        if path == "/wait" {
            wasip3::clocks::monotonic_clock::wait_for(20_000_000_000).await;
        }
        if path != "/echo" && path != "/forward" {
            let (mut writer, contents) = wit_stream::new();
            let (_, trailers) = wit_future::new(|| Ok(None));
            spawn_local(async move {
                writer.write_all(format!("hello {path}\n").into()).await;
            });
            return Ok(Response::new(Fields::new(), Some(contents), trailers).0);
        }
        let (mut reader, trailers) = Request::consume_body(request, wit_future::new(|| Ok(())).1);
        if path == "/forward" {
            return Ok(Response::new(Fields::new(), Some(reader), trailers).0);
        }
        let (mut writer, contents) = wit_stream::new();
        spawn_local(async move {
            let mut buffer = Vec::with_capacity(64 << 10);
            loop {
                let (status, bytes) = reader.read(buffer).await;
                buffer = writer.write_all(bytes).await;
                if status == StreamResult::Dropped || !buffer.is_empty() {
                    return;
                }
            }
        });
        Ok(Response::new(Fields::new(), Some(contents), trailers).0)
    }
}
