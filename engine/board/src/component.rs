//! The commands of a script that are about components.

use breakeven::gates::Proposal;
use breakeven::{Error, Result};
use breakeven_component::{Component, GatedError, Instance, Linker, Val};
use wast::component::WastVal;
use wast::{QuoteWat, WastArg, WastDirective, WastExecute, WastInvoke, WastRet, Wat};

use crate::expect::{self, Miss, Outcome};
use crate::report::Verdict;
use crate::world::{Names, World};

/// The components and their instances that a script has made so far.
#[derive(Default)]
pub(crate) struct Components<'a> {
    definitions: Names<'a, Outcome<Component>>,
    instances: Names<'a, Outcome<Instance>>,
}

fn is_component(source: &QuoteWat<'_>) -> bool {
    matches!(
        source,
        QuoteWat::QuoteComponent(..) | QuoteWat::Wat(Wat::Component(_))
    )
}

impl<'a> Components<'a> {
    /// Whether a command is for these. A name, or its absence, means whatever had it last.
    pub(crate) fn claims(&mut self, command: &WastDirective<'a>) -> bool {
        let calls = |call: &WastInvoke<'a>| self.instances.get(call.module).is_ok();
        match command {
            WastDirective::Module(source) | WastDirective::ModuleDefinition(source) => {
                self.definitions.remove(source.name());
                if let WastDirective::Module(_) = command {
                    self.instances.remove(source.name());
                }
                is_component(source)
            }
            WastDirective::ModuleInstance {
                instance, module, ..
            } => {
                self.instances.remove(*instance);
                self.definitions.get(*module).is_ok()
            }
            WastDirective::AssertInvalid { module, .. }
            | WastDirective::AssertMalformed { module, .. } => is_component(module),
            WastDirective::Invoke(call) => calls(call),
            WastDirective::AssertReturn { exec, .. } | WastDirective::AssertTrap { exec, .. } => {
                match exec {
                    WastExecute::Invoke(call) => calls(call),
                    WastExecute::Wat(source) => matches!(source, Wat::Component(_)),
                    WastExecute::Get { .. } => false,
                }
            }
            WastDirective::AssertUnlinkable { module, .. } => matches!(module, Wat::Component(_)),
            _ => false,
        }
    }

    /// Runs a command that they [claim](Self::claims).
    pub(crate) fn command(&mut self, world: &mut World<'a>, command: WastDirective<'a>) -> Outcome {
        let mut define = |source: QuoteWat<'a>| {
            let (name, component) = (source.name(), compile(world, source));
            self.definitions.insert(name, component.clone());
            (name, component)
        };
        let (name, component) = match command {
            WastDirective::Module(source) => define(source),
            WastDirective::ModuleDefinition(source) => return define(source).1.map(drop),
            WastDirective::ModuleInstance {
                instance, module, ..
            } => (instance, self.definitions.get(module)?.clone()),
            assertion => return self.assert(world, assertion),
        };
        let instance = component.and_then(|component| instantiate(world, &component));
        self.instances
            .insert(name, instance.clone().map_err(|miss| miss.for_dependents()));
        instance.map(drop)
    }

    fn assert(&mut self, world: &mut World<'a>, command: WastDirective<'a>) -> Outcome {
        match command {
            WastDirective::AssertInvalid {
                module, message, ..
            }
            | WastDirective::AssertMalformed {
                module, message, ..
            } => fails(compile(world, module), message),
            WastDirective::AssertUnlinkable {
                module, message, ..
            } => fails(self.execute(world, WastExecute::Wat(module)), message),
            WastDirective::AssertTrap { exec, message, .. } => {
                fails(self.execute(world, exec), message)
            }
            WastDirective::Invoke(call) => self.execute(world, WastExecute::Invoke(call)).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => {
                let actual = self.execute(world, exec)?;
                let expected = results.iter().map(result).collect::<Outcome<Vec<_>>>()?;
                // As text, a NaN is equal to a NaN, and zeros differ by their signs.
                let [expected, actual] = [expected, actual].map(|values| format!("{values:?}"));
                (expected == actual)
                    .then_some(())
                    .ok_or_else(|| Miss::fail(format!("expected {expected}, got {actual}")))
            }
            _ => unreachable!("it was not claimed"),
        }
    }

    fn execute(&mut self, world: &mut World<'a>, action: WastExecute<'a>) -> Outcome<Vec<Val>> {
        let call = match action {
            WastExecute::Invoke(call) => call,
            WastExecute::Wat(source) => {
                let component = compile(world, QuoteWat::Wat(source))?;
                return instantiate(world, &component).map(|_| Vec::new());
            }
            WastExecute::Get { .. } => unreachable!("it was not claimed"),
        };
        let func = self
            .instances
            .get(call.module)?
            .clone()?
            .get_func(&world.store, call.name);
        let func =
            func.ok_or_else(|| Miss::fail(format!("no function is exported as {:?}", call.name)))?;
        let arguments = call
            .args
            .iter()
            .map(argument)
            .collect::<Outcome<Vec<_>>>()?;
        let mut results = vec![Val::Bool(false); func.ty(&world.store).results().len()];
        func.call(&mut world.store, &arguments, &mut results)?;
        Ok(results)
    }
}

fn compile(world: &World<'_>, source: QuoteWat<'_>) -> Outcome<Component> {
    let engine = &world.engines.tested;
    if !engine
        .config()
        .get_gates()
        .proposals()
        .contains(Proposal::ComponentModel)
    {
        return Err(Miss::gated());
    }
    let refusal = |error: Error| {
        if error.is::<GatedError>() {
            Miss::gated()
        } else {
            expect::unexpected_refusal(error)
        }
    };
    Component::from_binary(engine, &expect::encode(source)?).map_err(refusal)
}

fn instantiate(world: &mut World<'_>, component: &Component) -> Outcome<Instance> {
    Ok(Linker::new(component.engine()).instantiate(&mut world.store, component)?)
}

/// Passes on an error that says `message`. The scripts quote wasmtime, whose prefix and `unreachable` differ from ours.
fn fails<T>(outcome: Outcome<T>, message: &str) -> Outcome {
    let wanted = message.trim_start_matches("wasm trap: ");
    let wanted = wanted.replace(
        "wasm `unreachable` instruction executed",
        breakeven::Trap::UnreachableCodeReached.message(),
    );
    match outcome {
        Ok(_) => Err(Miss::fail(format!("expected {message:?}, got success"))),
        Err(miss) if miss.verdict() != Verdict::Fail => Err(miss),
        Err(miss) if miss.chain().contains(&wanted) => Ok(()),
        Err(miss) => Err(Miss::fail(format!(
            "expected {message:?}, got: {}",
            miss.chain()
        ))),
    }
}

/// The text format has one way to write a float, whichever kind of value it is.
fn argument(argument: &WastArg<'_>) -> Outcome<Val> {
    use wast::core::WastArgCore as Core;
    match argument {
        WastArg::Component(constant) => Ok(value(constant)),
        WastArg::Core(Core::F32(float)) => Ok(value(&WastVal::F32(*float))),
        WastArg::Core(Core::F64(float)) => Ok(value(&WastVal::F64(*float))),
        _ => Err(Miss::fail("a component was given a core value")),
    }
}

fn result(result: &WastRet<'_>) -> Outcome<Val> {
    use wast::core::{NanPattern, WastRetCore as Core};
    match result {
        WastRet::Component(constant) => Ok(value(constant)),
        WastRet::Core(Core::F32(NanPattern::Value(float))) => Ok(value(&WastVal::F32(*float))),
        WastRet::Core(Core::F64(NanPattern::Value(float))) => Ok(value(&WastVal::F64(*float))),
        WastRet::Core(Core::F32(_)) => Ok(Val::Float32(f32::NAN)),
        WastRet::Core(Core::F64(_)) => Ok(Val::Float64(f64::NAN)),
        _ => Err(Miss::fail("a component was expected to give a core value")),
    }
}

fn value(constant: &WastVal<'_>) -> Val {
    let payload = |payload: &Option<Box<WastVal<'_>>>| payload.as_deref().map(value).map(Box::new);
    match constant {
        WastVal::Bool(value) => Val::Bool(*value),
        WastVal::U8(value) => Val::U8(*value),
        WastVal::S8(value) => Val::S8(*value),
        WastVal::U16(value) => Val::U16(*value),
        WastVal::S16(value) => Val::S16(*value),
        WastVal::U32(value) => Val::U32(*value),
        WastVal::S32(value) => Val::S32(*value),
        WastVal::U64(value) => Val::U64(*value),
        WastVal::S64(value) => Val::S64(*value),
        WastVal::F32(float) => Val::Float32(f32::from_bits(float.bits)),
        WastVal::F64(float) => Val::Float64(f64::from_bits(float.bits)),
        WastVal::Char(value) => Val::Char(*value),
        WastVal::String(text) => Val::String((*text).into()),
        WastVal::List(items) => Val::List(items.iter().map(value).collect()),
        WastVal::Tuple(items) => Val::Tuple(items.iter().map(value).collect()),
        WastVal::Record(fields) => Val::Record(
            fields
                .iter()
                .map(|(name, field)| ((*name).into(), value(field)))
                .collect(),
        ),
        WastVal::Variant(name, inner) => Val::Variant((*name).into(), payload(inner)),
        WastVal::Enum(name) => Val::Enum((*name).into()),
        WastVal::Option(inner) => Val::Option(payload(inner)),
        WastVal::Result(outcome) => {
            Val::Result(Result::map(outcome.as_ref(), payload).map_err(payload))
        }
        WastVal::Flags(names) => Val::Flags(names.iter().map(|&name| name.into()).collect()),
    }
}
