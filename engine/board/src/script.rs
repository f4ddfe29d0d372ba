//! Runs one script, command by command.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::thread::{self, Scope, ScopedJoinHandle};

use breakeven::text::Unfolded;
use breakeven::{Config, Result, Val};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Span;
use wast::{QuoteWat, Wast, WastDirective, WastExecute, WastInvoke, WastThread};

use crate::expect::{self, Miss, Outcome, Refusal};
use crate::feature_set::Engines;
use crate::report::{Failure, FileReport, Tally, Verdict};
use crate::values;
use crate::world::World;

/// Runs the script `text` under the gates of `config`.
///
/// `path` labels the report, and its folder decides the [`FeatureSet`](crate::FeatureSet); the file is not read. A
/// script that does not parse counts as one unsupported command.
///
/// # Errors
///
/// If `config` makes no engine.
pub fn run_script(path: &Path, text: &str, config: &Config) -> Result<FileReport> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let engines = Engines::new(path, config)?;

    let parsed = Unfolded::new(text).and_then(|unfolded| {
        let log = parse_and_run(&engines, unfolded.text());
        let mut log = log.map_err(|error| unfolded.original_error(error))?;
        for (span, _) in &mut log {
            *span = unfolded.original_span(*span);
        }
        Ok(log)
    });
    let mut log = parsed.unwrap_or_else(|error| {
        let message = format!("the script does not parse: {}", error.message());
        vec![(error.span(), Err(Miss::unsupported(message)))]
    });

    log.sort_by_key(|(span, _)| span.offset());
    let mut tally = Tally::default();
    let mut failures = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for (span, outcome) in log {
        let Err(miss) = outcome else {
            tally.count(Verdict::Pass);
            continue;
        };
        let verdict = miss.verdict();
        tally.count(verdict);
        if verdict != Verdict::Gated {
            let skipped = &text.as_bytes()[counted..span.offset()];
            line += skipped.iter().filter(|&&byte| byte == b'\n').count();
            counted = span.offset();
            let message = miss.to_string();
            failures.push(Failure {
                line,
                verdict,
                message,
            });
        }
    }
    Ok(FileReport {
        path: path.display().to_string(),
        tally,
        failures,
    })
}

/// Each command's place in the script and its outcome.
type Log = Vec<(Span, Outcome)>;

fn parse_and_run(engines: &Engines, text: &str) -> Result<Log, wast::Error> {
    let mut lexer = Lexer::new(text);
    // The suite tests names that hold right-to-left marks.
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer)?;
    let script = parser::parse::<Wast<'_>>(&buffer)?;
    Ok(run_commands(World::new(engines), script.directives))
}

fn run_commands<'a>(world: World<'a>, commands: Vec<WastDirective<'a>>) -> Log {
    thread::scope(|scope| {
        let mut runner = Runner {
            world,
            #[cfg(feature = "components")]
            components: Default::default(),
            scope,
            threads: HashMap::new(),
            log: Log::new(),
        };
        for command in commands {
            let span = command.span();
            // A panic in the engine is that command's failure, so that the rest still count.
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| runner.command(command)))
                .unwrap_or_else(|_| Err(Miss::fail("the engine panicked")));
            let compiled = runner.world.engines.check_compilers();
            let outcome = compiled.and(runner.world.excuse(outcome));
            runner.log.push((span, outcome));
        }
        for thread in std::mem::take(&mut runner.threads).into_values() {
            runner.join(thread);
        }
        runner.log
    })
}

struct Runner<'scope, 'env, 'a> {
    world: World<'a>,
    #[cfg(feature = "components")]
    components: crate::component::Components<'a>,
    scope: &'scope Scope<'scope, 'env>,
    threads: HashMap<&'a str, ScopedJoinHandle<'scope, Log>>,
    log: Log,
}

impl<'scope, 'a: 'scope> Runner<'scope, '_, 'a> {
    fn command(&mut self, command: WastDirective<'a>) -> Outcome {
        let world = &mut self.world;
        #[cfg(feature = "components")]
        if self.components.claims(&command) {
            return self.components.command(world, command);
        }
        match command {
            WastDirective::Module(module) => {
                let name = module.name();
                let definition = world.define(module);
                world.instantiate_as(name, &definition)
            }
            WastDirective::ModuleDefinition(module) => world.define(module).module.map(drop),
            WastDirective::ModuleInstance {
                instance, module, ..
            } => {
                let definition = world.definition(module)?;
                world.instantiate_as(instance, &definition)
            }
            WastDirective::Register { name, module, .. } => world.register(name, module),
            WastDirective::Invoke(call) => self.invoke(&call).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => {
                let actual = self.execute(exec)?;
                values::check(&mut self.world.store, &actual, &results)
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                expect::trap(self.execute(exec), message)
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                expect::trap(self.invoke(&call), message)
            }
            WastDirective::AssertException { exec, .. } => {
                let outcome = self.execute(exec);
                self.world.store.take_pending_exception();
                expect::exception(outcome)
            }
            WastDirective::AssertUnlinkable {
                module, message, ..
            } => expect::unlinkable(self.execute(WastExecute::Wat(module)), message),
            WastDirective::AssertMalformed {
                module, message, ..
            } => expect::refusal(world.engines, module, Refusal::Malformed, message),
            WastDirective::AssertInvalid {
                module, message, ..
            } => expect::refusal(world.engines, module, Refusal::Invalid, message),
            WastDirective::AssertMalformedCustom { .. }
            | WastDirective::AssertInvalidCustom { .. } => Err(Miss::unimplemented(
                "the engine does not check the contents of custom sections",
            )),
            WastDirective::AssertSuspension { .. } => {
                Err(Miss::unimplemented("the engine has no stack switching"))
            }
            WastDirective::Thread(thread) => self.spawn(thread),
            WastDirective::Wait { thread, .. } => {
                let name = thread.name();
                let thread = self.threads.remove(name);
                self.join(thread.ok_or_else(|| Miss::fail(format!("no thread is named ${name}")))?);
                Ok(())
            }
        }
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Outcome<Vec<Val>> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Wat(module) => {
                let definition = self.world.compile(QuoteWat::Wat(module));
                self.world.instantiate(&definition).map(|_| Vec::new())
            }
            WastExecute::Get { module, global, .. } => {
                let instance = self.world.instance(module)?;
                let store = &mut self.world.store;
                let global = instance
                    .get_global(&mut *store, global)
                    .ok_or_else(|| Miss::fail(format!("no global is exported as {global:?}")))?;
                Ok(vec![global.get(store)])
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke<'a>) -> Outcome<Vec<Val>> {
        let instance = self.world.instance(call.module)?;
        let store = &mut self.world.store;
        let func = instance.require_func(&mut *store, call.name)?;
        let args = call.args.iter().map(|arg| values::argument(store, arg));
        let args = args.collect::<Outcome<Vec<_>>>()?;
        let mut results = vec![Val::I32(0); func.ty(&*store).results().len()];
        func.call(store, &args, &mut results)?;
        Ok(results)
    }

    fn spawn(&mut self, thread: WastThread<'a>) -> Outcome {
        let world = self.world.for_thread(thread.shared_module)?;
        let commands = thread.directives;
        let handle = thread::Builder::new()
            .spawn_scoped(self.scope, move || run_commands(world, commands))
            .map_err(|error| Miss::unsupported(format!("cannot start a thread: {error}")))?;
        if let Some(namesake) = self.threads.insert(thread.name.name(), handle) {
            self.join(namesake);
        }
        Ok(())
    }

    fn join(&mut self, thread: ScopedJoinHandle<'scope, Log>) {
        let log = thread.join().unwrap_or_else(|p| panic::resume_unwind(p));
        self.log.extend(log);
    }
}
