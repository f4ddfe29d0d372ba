//! What each option of wasmtime 48 means here.

use super::Settings;
use Meaning::{Ignored, Number, Only, Proposal, Refused, Switch, Text, Timeout};

pub struct Group {
    pub letter: char,
    pub long: &'static str,
    /// Names with spaces between them, where `*` stands for any ending. The first match holds.
    pub options: &'static [(&'static str, Meaning)],
}

/// The texts say what an option does, or why it cannot be had.
pub enum Meaning {
    Switch(&'static str, fn(&mut Settings, bool)),
    Number(&'static str, fn(&mut Settings, u64)),
    Text(&'static str, fn(&mut Settings, String)),
    Timeout,
    Proposal,
    /// It only tunes wasmtime, or concerns an interface that is not implemented.
    Ignored(Value),
    /// A switch with one position.
    Only(bool, &'static str),
    Refused(&'static str),
}

pub enum Value {
    Switch,
    Number,
    Any,
}

/// In the order of the fields of [`Flags`](super::Flags).
pub static GROUPS: [Group; 5] = [
    Group {
        letter: 'W',
        long: "--wasm",
        options: WASM,
    },
    Group {
        letter: 'S',
        long: "--wasi",
        options: WASI,
    },
    Group {
        letter: 'O',
        long: "--optimize",
        options: OPTIMIZE,
    },
    Group {
        letter: 'C',
        long: "--codegen",
        options: CODEGEN,
    },
    Group {
        letter: 'D',
        long: "--debug",
        options: DEBUG,
    },
];

fn size(number: u64) -> Option<usize> {
    Some(number.try_into().unwrap_or(usize::MAX))
}

const CANONICAL_NANS: Meaning = Switch("as --deterministic", |s, on| s.nan_canonicalization = on);

const WASM: &[(&str, Meaning)] = &[
    ("fuel", Number("as --fuel", |s, n| s.fuel = Some(n))),
    ("timeout", Timeout),
    (
        "max-wasm-stack",
        Number("bytes of stack, up to 8 MiB", |s, n| {
            s.max_wasm_stack = size(n)
        }),
    ),
    (
        "max-memory-size",
        Number("bytes in each memory", |s, n| s.max_memory_size = size(n)),
    ),
    (
        "max-table-elements",
        Number("elements in each table", |s, n| {
            s.max_table_elements = size(n)
        }),
    ),
    (
        "max-instances",
        Number("instances in all", |s, n| s.max_instances = size(n)),
    ),
    (
        "max-tables",
        Number("tables in all", |s, n| s.max_tables = size(n)),
    ),
    (
        "max-memories",
        Number("memories in all", |s, n| s.max_memories = size(n)),
    ),
    (
        "trap-on-grow-failure",
        Switch("failing to grow ends the guest", |s, on| {
            s.trap_on_grow_failure = on
        }),
    ),
    ("nan-canonicalization", CANONICAL_NANS),
    (
        "relaxed-simd-deterministic",
        Switch("as --deterministic", |s, on| {
            s.relaxed_simd_deterministic = on
        }),
    ),
    (
        "unknown-imports-trap",
        Switch("missing functions fail when called", |s, on| {
            s.unknown_imports_trap = on
        }),
    ),
    (
        "unknown-imports-default",
        Switch("missing imports give zeros", |s, on| {
            s.unknown_imports_default = on
        }),
    ),
    (
        "unknown-exports-allow",
        Switch("a preloaded command may export anything", |s, on| {
            s.unknown_exports_allow = on
        }),
    ),
    (
        "all-proposals",
        Switch("sets every proposal's gate", |s, on| {
            s.all_proposals = Some(on)
        }),
    ),
    (
        "simd relaxed-simd tail-call extended-const multi-memory memory64 function-references
         exceptions gc threads wide-arithmetic custom-page-sizes component-model
         component-model-async component-model-async-stackful component-model-more-async-builtins
         component-model-threading component-model-error-context
         component-model-fixed-length-lists component-model-map component-model-implements",
        Proposal,
    ),
    (
        "bulk-memory multi-value reference-types gc-support",
        Only(true, "it is always on"),
    ),
    ("shared-memory", Only(true, "it goes with `threads`")),
    (
        "shared-everything-threads stack-switching",
        Only(false, "the proposal is not implemented"),
    ),
    ("wmemcheck", Only(false, "there is no memory checker")),
    (
        "epoch-interruption async-stack-zeroing branch-hinting concurrency-support component-model*",
        Ignored(Value::Switch),
    ),
    ("async-stack-size", Ignored(Value::Number)),
];

const WASI: &[(&str, Meaning)] = &[
    (
        "cli common",
        Switch("supplies WASI", |s, on| s.without_wasi = !on),
    ),
    (
        "inherit-env",
        Switch("gives the guest every variable", |s, on| s.inherit_env = on),
    ),
    (
        "inherit-stdin",
        Switch("with n, input is empty", |s, on| s.withheld[0] = !on),
    ),
    (
        "inherit-stdout",
        Switch("with n, output is discarded", |s, on| s.withheld[1] = !on),
    ),
    (
        "inherit-stderr",
        Switch("with n, errors are discarded", |s, on| s.withheld[2] = !on),
    ),
    (
        "tcplisten",
        Text("as --listen, but non-blocking", |s, address| {
            s.tcplisten.push(address)
        }),
    ),
    (
        "max-resources",
        Number("descriptors open at once", |s, n| s.max_resources = size(n)),
    ),
    (
        "cwd",
        Text("the folder in which a component starts", |s, path| {
            s.cwd = Some(path)
        }),
    ),
    (
        "inherit-network",
        Switch("a component may use any address", |s, on| {
            s.inherit_network = on
        }),
    ),
    (
        "allow-ip-name-lookup",
        Switch("a component may look up any name", |s, on| {
            s.allow_ip_name_lookup = on
        }),
    ),
    (
        "tcp",
        Switch("with n, a component has no TCP", |s, on| {
            s.without_tcp = !on
        }),
    ),
    (
        "udp",
        Switch("with n, a component has no UDP", |s, on| {
            s.without_udp = !on
        }),
    ),
    #[cfg(feature = "serve")]
    (
        "http",
        Switch(
            "a component may send HTTP requests to any host, or to those of --allow-host",
            |s, on| s.http = Some(on),
        ),
    ),
    #[cfg(not(feature = "serve"))]
    ("http", Only(false, "this build lacks the feature `serve`")),
    ("preview0", Only(true, "`wasi_unstable` goes with `cli`")),
    (
        "listenfd",
        Only(false, "sockets are not inherited; use --listen"),
    ),
    (
        "threads nn config keyvalue tls",
        Only(false, "that interface is not implemented"),
    ),
    ("nn-graph", Refused("wasi-nn is not implemented")),
    (
        "hostcall-fuel max-random-size",
        Refused("host calls are bounded by --timeout, not by size"),
    ),
    (
        "preview2 p3 cli-exit-with-code network-error-code",
        Ignored(Value::Switch),
    ),
    (
        "http-outgoing-body-buffer-chunks http-outgoing-body-chunk-size max-http-fields-size
         max-component-handles",
        Ignored(Value::Number),
    ),
    ("config-var keyvalue-in-memory-data", Ignored(Value::Any)),
];

const OPTIMIZE: &[(&str, Meaning)] = &[
    (
        "opt-level regalloc-algorithm pooling-*",
        Ignored(Value::Any),
    ),
    (
        "memory-may-move memory-init-cow gc-heap-may-move guard-before-linear-memory
         table-lazy-init signals-based-traps static-memory-forced",
        Ignored(Value::Switch),
    ),
    (
        "memory-reservation memory-reservation-for-growth memory-guard-size
         memory-guaranteed-dense-image-size gc-heap-reservation gc-heap-reservation-for-growth
         gc-heap-guard-size gc-heap-initial-size gc-zeal-alloc-counter dynamic-memory-guard-size
         dynamic-memory-reserved-for-growth static-memory-guard-size static-memory-maximum-size",
        Ignored(Value::Number),
    ),
];

const CODEGEN: &[(&str, Meaning)] = &[
    ("cranelift-enable_nan_canonicalization", CANONICAL_NANS),
    (
        "cache",
        Switch("=n is --no-cache", |it, on| it.without_cache = !on),
    ),
    (
        "compiler collector cache-config inlining cranelift-*",
        Ignored(Value::Any),
    ),
    (
        "parallel-compilation native-unwind-info metadata-for-internal-asserts
         metadata-for-gc-heap-corruption",
        Ignored(Value::Switch),
    ),
];

const NO_DEBUGGER: &str = "no debugger can be attached";

const DEBUG: &[(&str, Meaning)] = &[
    (
        "address-map logging log-to-files symbols",
        Ignored(Value::Switch),
    ),
    ("max-backtrace", Ignored(Value::Number)),
    (
        "debug-info",
        Only(
            false,
            "compiled code has no DWARF; backtraces use the module's own",
        ),
    ),
    (
        "guest-debug inherit-stdin inherit-stdout inherit-stderr",
        Only(false, NO_DEBUGGER),
    ),
    ("debugger arg", Refused(NO_DEBUGGER)),
    ("coredump", Refused("no core dump is written")),
];
