//! The code section: finding the function bodies, and validating them on one thread or several.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Decoder, System, grammar, share};
use crate::gates::Endtable;
use crate::validate::{Scratch, Validator};
use crate::{Body, Error, Gate, ModuleInfo, Proposals, Result, limits};

/// The bytes of code that a thread takes at a time, which bounds the wait for the last one.
const BATCH_BYTES: u32 = 8 << 10;

/// The bytes of code that it takes to repay each thread, the caller's included.
const BYTES_PER_THREAD: u32 = 64 << 10;

impl Decoder<'_> {
    pub(super) fn code_section(&mut self) -> Result<()> {
        let count = self.count(limits::FUNCS, 0)?;
        let read = |Self { cursor, module, .. }: &mut Self| {
            let span = cursor.blob()?;
            limits::BODY_BYTES.check(span.len() as usize, span.start as usize)?;
            module.bodies.push(Body::new(span));
            Ok(())
        };
        self.fill(count, |module| &mut module.bodies, read)
    }
}

impl ModuleInfo {
    /// The first grammar error in the body of function `first` or a later one.
    #[cold]
    pub(super) fn grammar_error(&self, first: u32) -> Option<Error> {
        let end = self.imported.funcs + self.bodies.len() as u32;
        (first..end).find_map(|func| self.grammar_error_in(func))
    }

    pub(crate) fn grammar_error_in(&self, func: u32) -> Option<Error> {
        let result = grammar::check_body(
            &self.bytes,
            self.body(func).span,
            self.context.has_data_count,
        );
        result.err().map(|error| error.in_func(func))
    }

    /// The offsets from the first body's start to the last one's end.
    pub fn code_range(&self) -> Range<u32> {
        let start = self.bodies.first().map_or(0, |body| body.span.start);
        start..self.bodies.last().map_or(0, |body| body.span.end)
    }
}

/// The validation of every body, which threads share.
struct Job {
    module: ModuleInfo,
    /// The offset from which bodies are still to be taken.
    next: AtomicUsize,
    outcome: Mutex<Outcome>,
}

#[derive(Default)]
struct Outcome {
    needs: Proposals,
    /// The error in the earliest function.
    error: Option<Error>,
}

impl Job {
    /// Takes the functions that start in the next `bytes` bytes.
    ///
    /// Batches are taken in order and always finished, so the first error is never missed.
    fn take(&self, bytes: u32) -> Option<Range<u32>> {
        let start = self.next.fetch_add(bytes as usize, Ordering::Relaxed);
        let first_from = |offset: usize| {
            let index = self
                .module
                .bodies
                .partition_point(|body| (body.span.start as usize) < offset);
            self.module.imported.funcs + index as u32
        };
        // An empty last body starts where the code ends.
        let is_left = start <= self.module.code_range().end as usize;
        is_left.then(|| first_from(start)..first_from(start + bytes as usize))
    }

    fn work(&self, batch_bytes: u32, threads: u32) {
        let module = &self.module;
        let mut validator = Validator::new(module, module.features(), Scratch::default());
        let endtable = module.gates.endtable();
        let store = (endtable == Endtable::Eager).then(|| module.tables_store());
        if store.is_some() {
            validator.build_tables(module.code_range().len() / threads as usize);
        }
        let mut funcs = std::iter::from_fn(|| self.take(batch_bytes)).flatten();
        let result = funcs.try_for_each(|func| match endtable {
            // Building the table finds the facts again.
            Endtable::Lazy => validator.check_body(func).map(drop),
            _ => validator.body_into(func, store),
        });
        if result.is_err() {
            self.next.fetch_add(module.bytes.len(), Ordering::Relaxed);
        }
        if let Some(store) = store {
            module.fill_tables_store(store, validator.take_tables());
        }
        let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        outcome.needs = outcome.needs.union(validator.features.needs);
        let errors = [outcome.error.take(), result.err()];
        outcome.error = errors.into_iter().flatten().min_by_key(Error::func);
    }
}

pub(super) fn validate_all(module: ModuleInfo, source: Option<&dyn System>) -> Result<ModuleInfo> {
    let code = module.code_range();
    let worthwhile = code.len() as u32 / BYTES_PER_THREAD;
    let source = source.filter(|_| module.gates.is_on(Gate::ParallelValidate) && worthwhile > 1);
    let threads = source.map_or(1, |source| worthwhile.min(source.threads()));
    let mut job = Job {
        module,
        next: AtomicUsize::new(code.start as usize),
        outcome: Mutex::default(),
    };
    if let Some(source) = source.filter(|_| threads > 1) {
        job = share(source, threads, job, move |job| {
            job.work(BATCH_BYTES, threads)
        });
    } else {
        job.work(code.len() as u32 + 1, 1);
    }
    let Outcome { needs, error } = job
        .outcome
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    let mut module = job.module;
    module.needs = module.needs.union(needs);
    match error {
        None => Ok(module),
        Some(error) => Err(error
            .func()
            .and_then(|func| module.grammar_error(func))
            .unwrap_or(error)),
    }
}
