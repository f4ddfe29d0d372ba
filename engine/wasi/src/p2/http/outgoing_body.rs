//! `outgoing-body`.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use breakeven_component::Resource;

use super::ErrorCode;
use crate::WasiView;
use crate::common::http::fields::Fields;
use crate::common::http::pipe::{Message, Pipe, WrongSize};
use crate::common::link::{Failure, Handled, Interface, Only};
use crate::host::{Errno, lock};
use crate::p2::io::{CLOSED, Event, OutputStream, Sink};

/// The body of a message that a guest sends.
pub struct OutgoingBody {
    pipe: Arc<Mutex<Pipe>>,
    has_given_stream: bool,
}

impl Handled for OutgoingBody {}

impl Drop for OutgoingBody {
    fn drop(&mut self) {
        lock(&self.pipe).fail(ErrorCode::HttpProtocolError);
    }
}

struct Stream(Arc<Mutex<Pipe>>);

impl Event for Stream {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        lock(&self.0).poll_room(cx).map(drop)
    }
}

impl Sink for Stream {
    fn room(&mut self) -> Result<usize, Errno> {
        lock(&self.0).room().ok_or(CLOSED)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        lock(&self.0).put(bytes).map_err(|code| code.errno())
    }
}

/// Defines `headers` and `body` for the last resource.
pub(super) fn define_message<T: WasiView, R: 'static>(
    types: &mut Interface<T>,
    message: fn(&mut R) -> &mut Message,
    wrong_size: WrongSize,
) -> breakeven::Result<()> {
    types.func(".headers", move |call, (this,): &Only<R>| {
        let map = message(call.get(this)?).headers.map.clone();
        call.show_fields(map)
    })?;
    types.func(".body", move |call, (this,): &Only<R>| {
        let message = message(call.table.get_mut(this).map_err(Failure::table)?);
        if message.has_body() {
            return Ok(Err(()));
        }
        let pipe = message.open(&call.ctx.http, wrong_size)?;
        call.push(OutgoingBody {
            pipe,
            has_given_stream: false,
        })
        .map(Ok)
    })
}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<OutgoingBody>("outgoing-body")?;
    types.func(".write", |call, (this,): &Only<OutgoingBody>| {
        let body = call.get(this)?;
        if std::mem::replace(&mut body.has_given_stream, true) {
            return Ok(Err(()));
        }
        let stream = Stream(Arc::clone(&body.pipe));
        call.push_child(OutputStream(Box::new(stream)), this)
            .map(Ok)
    })?;
    types.func(
        "[static]outgoing-body.finish",
        |call, (this, trailers): &(Resource<OutgoingBody>, Option<Resource<Fields>>)| {
            let body = call.take(this)?;
            let trailers = trailers
                .as_ref()
                .map(|fields| call.take(fields))
                .transpose()?;
            let mut pipe = lock(&body.pipe);
            pipe.set_trailers(trailers);
            Ok(pipe.end_contents())
        },
    )
}
