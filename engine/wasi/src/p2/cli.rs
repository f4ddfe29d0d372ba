//! `wasi:cli`: arguments, variables, standard streams and exiting.

use breakeven_component::Resource;

use super::WasiView;
use super::io::{InputStream, OutputStream, Position};
use super::link::{Call, Definer, Failure, Handled, Result};
use crate::I32Exit;
use crate::host;

struct TerminalInput;
struct TerminalOutput;

impl Handled for TerminalInput {}
impl Handled for TerminalOutput {}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let mut environment = definer.interface("cli/environment")?;
    environment.func("get-arguments", |call, &()| {
        let args = call.ctx.args.iter();
        args.map(|arg| text("argument", arg).map(String::from))
            .collect::<Result<Vec<_>>>()
    })?;
    environment.func("get-environment", |call, &()| {
        let pair = |entry: &Vec<u8>| {
            let (name, value) = text("variable", entry)?.split_once('=').unwrap_or_default();
            Ok((name.to_owned(), value.to_owned()))
        };
        call.ctx.env.iter().map(pair).collect::<Result<Vec<_>>>()
    })?;
    environment.func("initial-cwd", |call, &()| Ok(call.ctx.initial_cwd.clone()))?;

    let end = |status: u8| Err(Failure::Trap(I32Exit(status.into()).into()));
    let mut exit = definer.interface("cli/exit")?;
    exit.action(
        "exit",
        move |_, (status,): &(std::result::Result<(), ()>,)| end(status.is_err().into()),
    )?;
    exit.action("exit-with-code", move |_, &(status,)| end(status))?;

    definer
        .interface("cli/stdin")?
        .func("get-stdin", |call, &()| {
            call.push(InputStream::new(0, Position::Next))
        })?;
    definer
        .interface("cli/terminal-input")?
        .resource::<TerminalInput>("terminal-input")?;
    definer
        .interface("cli/terminal-output")?
        .resource::<TerminalOutput>("terminal-output")?;
    definer
        .interface("cli/terminal-stdin")?
        .func("get-terminal-stdin", |call, &()| {
            terminal(call, 0, TerminalInput)
        })?;
    for (fd, [interface, get, terminal_interface, get_terminal]) in [
        (
            1,
            [
                "cli/stdout",
                "get-stdout",
                "cli/terminal-stdout",
                "get-terminal-stdout",
            ],
        ),
        (
            2,
            [
                "cli/stderr",
                "get-stderr",
                "cli/terminal-stderr",
                "get-terminal-stderr",
            ],
        ),
    ] {
        definer.interface(interface)?.func(get, move |call, &()| {
            call.push(OutputStream::new(fd, Position::Next))
        })?;
        definer
            .interface(terminal_interface)?
            .func(get_terminal, move |call, &()| {
                terminal(call, fd, TerminalOutput)
            })?;
    }
    Ok(())
}

/// The message leaves out what follows a `=`, which may be a secret.
fn text<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| {
        let name = bytes.split(|&byte| byte == b'=').next().unwrap_or_default();
        let name = name.escape_ascii();
        Failure::trap(format_args!(
            "the {what} `{name}` is not UTF-8, which a component needs"
        ))
    })
}

fn terminal<R: Handled>(call: &mut Call, fd: u32, handle: R) -> Result<Option<Resource<R>>> {
    match &call.ctx.descriptors.get(fd)?.resource {
        host::Resource::Stream(stream) if stream.is_terminal() => call.push(handle).map(Some),
        _ => Ok(None),
    }
}
