//! `tcp-socket`, whose operations are started, polled and finished.

use breakeven_component::Resource;
use breakeven_sys::io::net::Shutdown;

use super::{Addressed, ErrorCode};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Definer, Only, Result};
use crate::common::sockets::tcp::{self, Handle, Phase, State, TcpSocket};
use crate::common::sockets::types::{INVALID_STATE, NOT_IN_PROGRESS};
use crate::common::sockets::{connection, require};
use crate::host::Direction;
use crate::p2::io::{InputStream, OutputStream, Pollable, Subscription, Watch};

wit_enum!(ShutdownType { Receive = "receive", Send = "send", Both = "both", });

pub(in crate::p2) fn watch(socket: &TcpSocket) -> Watch {
    match socket.state.phase {
        Phase::Connecting => Watch::Descriptor(socket.fd, Direction::Write),
        Phase::Listening => Watch::Descriptor(socket.fd, Direction::Read),
        _ => Watch::Ready,
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    definer
        .interface("sockets/tcp-create-socket")?
        .fallible::<ErrorCode, _, _>("create-tcp-socket", |call, &(family,)| {
            call.create_tcp(family)
        })?;

    let tcp = &mut definer.interface("sockets/tcp")?;
    tcp::define::<ErrorCode, T>(tcp)?;
    tcp.fallible::<ErrorCode, _, _>(
        ".start-bind",
        |call, (this, _, local): &Addressed<State>| {
            call.bind_tcp(this, local.to_host(), Phase::Binding)
        },
    )?;
    tcp.fallible::<ErrorCode, _, _>(
        ".start-connect",
        |call, (this, _, peer): &Addressed<State>| call.start_connect(this, peer.to_host()),
    )?;
    tcp.fallible::<ErrorCode, _, _>(".finish-connect", |call, (this,): &Only<TcpSocket>| {
        call.finish_connect(this)?;
        call.streams(this)
    })?;
    tcp.fallible::<ErrorCode, _, _>(".start-listen", |call, (this,): &Only<TcpSocket>| {
        require(call.get(this)?.state.phase == Phase::Bound)?;
        call.listen(this, Phase::StartingToListen)
    })?;
    for (name, from, to) in [
        (".finish-bind", Phase::Binding, Phase::Bound),
        (".finish-listen", Phase::StartingToListen, Phase::Listening),
    ] {
        tcp.fallible::<ErrorCode, _, _>(name, move |call, (this,): &Only<TcpSocket>| {
            match call.get(this)?.state.phase == from {
                true => call.enter(this, to),
                false => Err(NOT_IN_PROGRESS.into()),
            }
        })?;
    }
    tcp.fallible::<ErrorCode, _, _>(".accept", |call, (this,): &Only<TcpSocket>| {
        let socket = *call.get(this)?;
        require(socket.state.phase == Phase::Listening)?;
        let listener = connection(&mut call.ctx.descriptors, socket.fd)?;
        listener.nonblocking_fd()?;
        let listener = &mut listener.clone();
        let accepted = call.accept(listener, socket.family)?;
        let (input, output) = call.streams(&accepted)?;
        Ok((accepted, input, output))
    })?;
    tcp.fallible::<ErrorCode, _, _>(".shutdown", |call, (this, how): &(Handle, ShutdownType)| {
        call.shut_down(this, *how)
    })?;
    tcp.func(".subscribe", |call, (this,): &Only<TcpSocket>| {
        call.push_child(Pollable(Subscription::Tcp(this.rep())), this)
    })
}

impl Call<'_> {
    fn streams(
        &mut self,
        this: &Handle,
    ) -> Result<(Resource<InputStream>, Resource<OutputStream>)> {
        let fd = self.get(this)?.fd;
        Ok((
            self.push(InputStream::new(fd, Position::Next))?,
            self.push(OutputStream::new(fd, Position::Next))?,
        ))
    }

    fn shut_down(&mut self, this: &Handle, how: ShutdownType) -> Result {
        let TcpSocket { fd, state, .. } = *self.get(this)?;
        let Phase::Connected { .. } = state.phase else {
            return Err(INVALID_STATE.into());
        };
        let (connection, shared) = (
            connection(&mut self.ctx.descriptors, fd)?,
            self.ctx.shares.of(fd),
        );
        if how != ShutdownType::Send {
            // It fails if the peer has gone, which has the same effect.
            let _ = connection.shut_down(Shutdown::Read);
        }
        if how != ShutdownType::Receive && !std::mem::replace(&mut shared.has_sent_last, true) {
            connection.send_last(std::mem::take(&mut shared.unsent))?;
        }
        Ok(())
    }
}
