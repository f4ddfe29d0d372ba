//! A WASI 0.2 handler that greets its path.

use wasip2::http::types::{
    Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam,
};

struct Handler;

wasip2::http::proxy::export!(Handler);

impl wasip2::exports::http::incoming_handler::Guest for Handler {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let response = OutgoingResponse::new(Fields::new());
        let body = response.body().unwrap();
        ResponseOutparam::set(out, Ok(response));
        let text = format!("hello {}\n", request.path_with_query().unwrap_or_default());
        body.write()
            .unwrap()
            .blocking_write_and_flush(text.as_bytes())
            .unwrap();
        OutgoingBody::finish(body, None).unwrap();
    }
}
