//! `wasi:cli`: arguments, variables, terminals and exiting.

use breakeven::{AsContextMut, Context};
use breakeven_component::{Instance, Resource, TypedFunc};

use super::link::{Call, Definer, Failure, Handled, Result};
use crate::I32Exit;
use crate::WasiView;
use crate::host;

/// A standard input that is a terminal.
pub struct TerminalInput;
/// A standard output or error that is a terminal.
pub struct TerminalOutput;

impl Handled for TerminalInput {}
impl Handled for TerminalOutput {}

pub(crate) const OUTPUTS: [(u32, &str); 2] = [(1, "stdout"), (2, "stderr")];

pub(crate) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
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
    let initial_cwd = environment.version.getter("initial-cwd");
    environment.func(&initial_cwd, |call, &()| Ok(call.ctx.initial_cwd.clone()))?;

    let end = |status: u8| Err(Failure::Trap(I32Exit(status.into()).into()));
    let mut exit = definer.interface("cli/exit")?;
    exit.action(
        "exit",
        move |_, (status,): &(std::result::Result<(), ()>,)| end(status.is_err().into()),
    )?;
    exit.action("exit-with-code", move |_, &(status,)| end(status))?;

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
    for (fd, name) in OUTPUTS {
        definer
            .interface(&format!("cli/terminal-{name}"))?
            .func(&format!("get-terminal-{name}"), move |call, &()| {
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

/// The function `run` of a command's instance.
pub(crate) fn find_run(
    mut store: impl AsContextMut,
    instance: &Instance,
    version: &str,
) -> breakeven::Result<TypedFunc<(), (std::result::Result<(), ()>,)>> {
    let name = format!("wasi:cli/run@{version}");
    let run = instance
        .get_export_index(&store, None, &format!("{name}.0"))
        .and_then(|interface| instance.get_export_index(&store, Some(&interface), "run"))
        .with_context(|| format!("the component is not a command: it does not export `{name}`"))?;
    instance.get_typed_func(&mut store, run)
}
