//! Every gate, one to a line. The lab's `flip` and `decline` rewrite these lines as text.

super::declare::gates! {
    /// 128-bit vector instructions.
    Simd = "simd" proposal ["off", "on"] default "on" accepted record "docs/adr/0001-simd.md";
    /// Vector instructions whose results may differ between engines.
    RelaxedSimd = "relaxed-simd" proposal ["off", "on"] default "on" accepted record "docs/adr/0002-relaxed-simd.md";
    /// Calls that replace the caller's frame.
    TailCall = "tail-call" proposal ["off", "on"] default "on" accepted record "docs/adr/0003-tail-call.md";
    /// Addition, subtraction and multiplication in constant expressions.
    ExtendedConst = "extended-const" proposal ["off", "on"] default "on" accepted record "docs/adr/0004-extended-const.md";
    /// More than one memory in a module.
    MultiMemory = "multi-memory" proposal ["off", "on"] default "on" accepted record "docs/adr/0005-multi-memory.md";
    /// Memories and tables with 64-bit addresses.
    Memory64 = "memory64" proposal ["off", "on"] default "on" accepted record "docs/adr/0006-memory64.md";
    /// Typed and non-null references, and calls through them.
    FunctionReferences = "function-references" proposal ["off", "on"] default "on" accepted record "docs/adr/0007-function-references.md";
    /// Tags, throw and try_table.
    Exceptions = "exceptions" proposal ["off", "on"] default "on" accepted record "docs/adr/0008-exceptions.md";
    /// Garbage-collected structs and arrays, subtyping and casts.
    Gc = "gc" proposal ["off", "on"] default "on" accepted record "docs/adr/0009-gc.md";
    /// Shared memories and atomic instructions.
    Threads = "threads" proposal ["off", "on"] default "off" experimental record "";
    /// 128-bit addition and subtraction, and widening multiplication.
    WideArithmetic = "wide-arithmetic" proposal ["off", "on"] default "off" experimental record "";
    /// Memories whose pages are one byte long.
    CustomPageSizes = "custom-page-sizes" proposal ["off", "on"] default "off" experimental record "";

    /// How the interpreter finds a branch's target: by searching, or in a table built at load or at the first call.
    Endtable = "endtable" strategy ["scan", "eager", "lazy"] default "eager" accepted record "results/endtable/2027-01-02-c404dfa42dab";
    /// Validate a large module's function bodies on several threads.
    ParallelValidate = "parallel-validate" strategy ["off", "on"] default "on" accepted record "results/parallel-validate/2027-01-02-a6a9d224b3d7";
    /// Validate a function's body at its first call, which lets some invalid modules load.
    LazyValidate = "lazy-validate" strategy ["off", "on"] default "off" declined record "results/lazy-validate/2027-01-02-500a22aa3e8e";
    /// Write the interpreter's position back only before the opcodes that observe it.
    DeferState = "defer-state" strategy ["off", "on"] default "off" experimental record "";
    /// When the single-pass compiler compiles a function: never, at load, at its first call, or once it is hot.
    Baseline = "baseline" strategy ["off", "eager", "lazy", "hot"] default "hot" accepted record "results/baseline/2027-01-02-3d7065ec4a9f";
    /// Under baseline=hot, let a spare core compile functions that are getting hot.
    ParallelCompile = "parallel-compile" strategy ["off", "on"] default "on" accepted record "results/parallel-compile/2027-01-02-8c784f93d7ef";
    /// When the optimizing compiler compiles a function: never, at load, or once it is hot.
    Optimize = "optimize" strategy ["off", "eager", "hot"] default "hot" accepted record "results/optimize/2027-01-02-0bb149ac2b8b";
    /// Catch compiled code's out-of-bounds accesses with guard pages instead of explicit checks.
    GuardPages = "guard-pages" strategy ["off", "on"] default "on" accepted record "results/guard-pages/2027-01-02-9c4a2b16bfd5";
    /// Keep locals in registers in baseline code, placed anew for each loop.
    PinLocals = "pin-locals" strategy ["off", "on"] default "on" accepted record "results/pin-locals/2027-01-02-888de1d4b1ac";
    /// In baseline code, end each case of an interpreter's loop with its own copy of the dispatch.
    RepeatDispatch = "repeat-dispatch" strategy ["off", "on"] default "on" accepted record "results/repeat-dispatch/2027-01-02-410930719413";
    /// Move a running loop up to a faster tier.
    Osr = "osr" strategy ["off", "on"] default "on" accepted record "results/osr/2027-01-02-61bf2653ce42";
    /// Inline small functions in optimized code.
    Inline = "inline" strategy ["off", "on"] default "on" accepted record "results/inline/2027-01-02-40ebe64ee289";
    /// Ask the kernel for huge pages behind linear memory.
    HugePages = "huge-pages" strategy ["off", "on"] default "off" declined record "results/huge-pages/2027-01-02-71552290eb19";
    /// Map a memory's initial contents copy-on-write from a module's first instance on, instead of its second.
    CowMemory = "cow-memory" strategy ["off", "on"] default "off" declined record "results/cow-memory/2027-01-02-23b639e782a4";

    /// The work after which baseline=hot compiles a function.
    BaselineThreshold = "baseline-threshold" setting default "20" accepted record "results/baseline-threshold/2027-01-02-ffc9f34ea056";
    /// The work after which optimize=hot compiles a function.
    OptimizeThreshold = "optimize-threshold" setting default "2915" accepted record "results/optimize-threshold/2027-01-02-d21447059601";

    /// Collect garbage at every allocation.
    GcStress = "gc-stress" test ["off", "on"] default "off" experimental record "";
    /// Assign tiers to functions at random from this seed; 0 turns it off.
    TierSeed = "tier-seed" test default "0" experimental record "";
}
