//! One load of a binary: finding its entry, and later deciding what to write.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{env, fs};

use breakeven_module::{Gate, ModuleBytes};
use breakeven_runtime::{Engine, Module};
use breakeven_sys::trust::Stamp;
use breakeven_sys::{fork, thread};

use super::folder::{Draft, Key};
use super::seal::{self, Seal, this_boot};
use super::{Cache, Source};
use crate::archive::{self, Archive, ArchiveWriter, Effort, Signature, to_bytes};

/// A smaller binary is prepared about as soon as an entry is found and mapped.
const LEAST_BYTES: usize = 64 << 10;
/// A first run is worth a marker if it took this long, or if its binary is this large.
const MARKED_TIME: Duration = Duration::from_millis(10);
const MARKED_BYTES: usize = 1 << 20;
/// A first run writes the entry itself if it has taken this many times as long as that will.
const PATIENCE: u32 = 100;
/// What writing an entry takes: for any, for each byte of its binary, and for each byte that was compiled.
const WRITE_TIME: Duration = Duration::from_millis(2);
const WRITE_NANOS: [u64; 2] = [2, 50];
/// An entry is written anew once a run has compiled bodies of this share of its size. That is repaid in
/// some twenty runs.
const REWRITE_SHARE: u64 = 512;
/// Hot functions that still wait for the optimizer are given as long as the run took, within these bounds.
const OPTIMIZING_TIME: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];

/// What the cache has of a binary.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Unknown,
    /// This process has left its marker, or has failed to write its entry.
    Marked,
    /// An earlier process has run it.
    Seen,
    /// An entry of this many bytes.
    Stored(u64),
}

/// A binary that was looked for in a cache, and may yet be stored there.
pub struct Visit {
    cache: Cache,
    key: Key,
    name: String,
    /// The stamp of the file that it is read from, if that stands for its contents.
    source: Option<Stamp>,
    standing: Standing,
    started: Instant,
    /// How many bytes of bodies had been compiled when the entry was last written.
    compiled: u64,
    /// The start of the entry, from a thread of the process with these [`fork::ancestors`].
    head: Option<(u64, mpsc::Receiver<io::Result<ArchiveWriter<Draft>>>)>,
}

impl Visit {
    /// Looks for a binary, and gives its archive if that is there. `None` if it is not to be cached.
    ///
    /// A file must be read after this, if at all.
    pub fn begin(
        cache: &Cache,
        engine: &Engine,
        source: Source<'_>,
        name: &str,
    ) -> Option<(Self, Option<Archive>)> {
        let gates = &engine.settings.gates;
        // A seed must give the same tiers each time, and only what is known to be valid can be stored.
        if !gates.is_on(Gate::Cache)
            || gates.is_on(Gate::TierSeed)
            || gates.is_on(Gate::LazyValidate)
        {
            return None;
        }
        let (len, stamp) = source.measure().filter(|&(len, _)| len >= LEAST_BYTES)?;
        let is_private = cache.folder.is_private();
        if len as u64 > cache.limit || is_private == Some(false) || cache.is_exposed() {
            return None;
        }
        let signature = Signature::of(engine);
        let mut visit = Self {
            cache: cache.clone(),
            key: source.key(len, &[signature.0.as_bytes(), &this_program()])?,
            name: name.into(),
            source: None,
            standing: Standing::Unknown,
            started: Instant::now(),
            compiled: 0,
            head: None,
        };
        if is_private.is_none() {
            return Some((visit, None));
        }
        let archive = visit.find(&signature, source, len, stamp);
        if let Some(archive) = &archive {
            visit.standing = Standing::Stored(archive.size());
        } else if cache.folder.has_seen(visit.key) {
            (visit.standing, visit.source) = (Standing::Seen, source.settled());
        }
        Some((visit, archive))
    }

    fn find(
        &mut self,
        signature: &Signature,
        source: Source<'_>,
        len: usize,
        stamp: Option<Stamp>,
    ) -> Option<Archive> {
        let (folder, key) = (&self.cache.folder, self.key);
        let seal = Seal::read(&folder.seal(key), true).filter(|seal| seal.key == key)?;
        // If these differ, another process may be between writing the two. The next write mends it.
        let (file, metadata) = seal::open_own(&folder.entry(key))
            .filter(|(_, metadata)| Stamp::of(metadata).is_like(&seal.entry))?;
        #[expect(unsafe_code, reason = "an entry holds machine code")]
        // SAFETY: the seal shows that this program wrote the file, and that nothing has since. It is never
        // written to again: its mode keeps guests out, and a new entry takes only its name.
        let archive = unsafe { Archive::map_for(signature, file, metadata.len()) }.ok()?;

        // A crash may have lost what either file was given, and kept its stamp.
        let boot = this_boot();
        let is_same_boot = boot.is_some() && boot == seal.boot;
        if is_same_boot && stamp.is_some() && stamp == seal.source {
            self.source = stamp;
            return Some(archive);
        }
        // `len` is of the file as it was with `stamp`.
        let settled = source.settled().filter(|&settled| Some(settled) == stamp);
        let binary = archive.binary();
        if !(binary.len() == len
            && source.starts_with(&binary)
            && (is_same_boot || archive.is_intact()))
        {
            folder.discard(key);
            return None;
        }
        self.source = settled;
        let renewed = Seal {
            source: settled.or(seal.source.filter(|_| is_same_boot)),
            boot,
            ..seal.clone()
        };
        if renewed != seal {
            let _ = renewed.write(&folder.seal(key));
        }
        Some(archive)
    }

    /// Whether the entry is sure to be written, which takes every byte of the binary.
    pub fn will_store(&self) -> bool {
        self.standing == Standing::Seen
    }

    /// Has a spare core copy the binary, which is most of an entry, while the guest runs.
    pub fn start_writing(&mut self, engine: &Arc<Engine>, binary: &ModuleBytes) {
        let (cache, key, engine, binary) =
            (self.cache.clone(), self.key, engine.clone(), binary.clone());
        let (sender, head) = mpsc::channel();
        let write = move || drop(sender.send(write_head(&cache, key, &engine, &binary)));
        if thread::spawn_beside(256 << 10, Box::new(write)) {
            self.head = Some((fork::ancestors(), head));
        }
    }

    /// Writes what has come to be worth writing, and says whether that was the entry. `modules` are the
    /// core modules in `binary`, in order. It may be called again later.
    pub fn save(
        &mut self,
        engine: &Engine,
        binary: &ModuleBytes,
        modules: &[Arc<Module>],
        threads: u32,
    ) -> io::Result<bool> {
        let compiled: u64 = modules.iter().map(|it| archive::compiled_bytes(it)).sum();
        let (age, len) = (self.started.elapsed(), binary.len());
        let is_due = match self.standing {
            Standing::Seen => true,
            Standing::Stored(size) => compiled - self.compiled > size / REWRITE_SHARE,
            Standing::Unknown | Standing::Marked => {
                let nanos = len as u64 * WRITE_NANOS[0] + compiled * WRITE_NANOS[1];
                age > PATIENCE * (WRITE_TIME + Duration::from_nanos(nanos))
            }
        };
        // The marker stays, so an entry that is lost is written again by the next run.
        if self.standing == Standing::Unknown && (age >= MARKED_TIME || len >= MARKED_BYTES) {
            self.standing = Standing::Marked;
            self.cache.folder.mark_seen(self.key)?;
        }
        if !is_due {
            return Ok(false);
        }
        // A first run has no time to spare for the optimizer.
        let spare = match self.standing {
            Standing::Unknown | Standing::Marked => age / PATIENCE,
            _ => age.clamp(OPTIMIZING_TIME[0], OPTIMIZING_TIME[1]),
        };
        let effort = Effort {
            is_whole: false,
            deadline: Some(Instant::now() + spare),
            threads,
        };
        (self.standing, self.compiled) = (Standing::Marked, compiled);
        self.standing = Standing::Stored(self.store(engine, binary, modules, effort)?);
        Ok(true)
    }

    /// Writes the entry and its seal, and returns the entry's size.
    fn store(
        &mut self,
        engine: &Engine,
        binary: &ModuleBytes,
        modules: &[Arc<Module>],
        effort: Effort,
    ) -> io::Result<u64> {
        let (folder, key) = (&self.cache.folder, self.key);
        let head = self
            .head
            .take()
            .filter(|&(process, _)| process == fork::ancestors());
        let head = head.and_then(|(_, head)| head.recv().ok());
        let head = head.unwrap_or_else(|| write_head(&self.cache, key, engine, binary))?;
        let draft = head.finish(modules, effort)?;
        // Some file systems would start to flush a file that is renamed over another.
        folder.discard(key);
        // A write in this very tick of the clock will change that time.
        let entry = draft.commit(UNIX_EPOCH)?;
        let seal = Seal {
            key,
            entry,
            source: self.source,
            boot: this_boot(),
            name: self.name.clone(),
        };
        (seal.write(&folder.seal(key))).inspect_err(|_| folder.discard(key))?;
        folder.trim(self.cache.limit)?;
        let Stamp([_, _, size, ..]) = entry;
        Ok(size)
    }
}

fn write_head(
    cache: &Cache,
    key: Key,
    engine: &Engine,
    binary: &ModuleBytes,
) -> io::Result<ArchiveWriter<Draft>> {
    cache.folder.create()?;
    let draft = Draft::new(&cache.folder.entry(key), cache.limit)?;
    ArchiveWriter::new(draft, engine, binary)
}

/// The size and time of this program's file, which tell apart builds that have the same signature.
fn this_program() -> Vec<u8> {
    let stamp = env::current_exe()
        .and_then(fs::metadata)
        .map(|it| Stamp::of(&it));
    let Stamp([_, _, size, seconds, nanos, ..]) = stamp.unwrap_or_default();
    to_bytes([size, seconds, nanos]).collect()
}
