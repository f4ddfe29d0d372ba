set positional-arguments

# List the recipes.
default:
    @just --list

# Run every test.
test:
    cargo test --workspace

# Decide a gate: `just bench endtable`.
bench *args:
    cargo lab bench "$@"

# Rebuild the corpus's modules and record their expected outputs: all, or `rust`, `c`, `go` or `wat`.
corpus *languages:
    benches/corpus/build.sh "$@"
    cargo lab workloads hash --corpus benches/corpus/manifest.toml

# Build the other engines and the native builds, and install Node for V8 and Bun for JavaScriptCore.
peers:
    cargo build --release --locked --manifest-path benches/peers/Cargo.toml
    bash -c '. benches/tools/toolchains.sh && install_node && install_bun'
    benches/wide/build.sh --native

# Hold the two record verifiers to their contract. Needs Node.
kit:
    cargo test --package breakeven-lab --test it -- --ignored

# Execute the notebooks on the committed records, and leave their pages in target/notebooks/.
notebooks:
    cargo build --profile lab --package breakeven-lab
    BREAKEVEN_LAB="$PWD/target/lab/breakeven-lab" .ci/steps/notebooks

# Run the spec suite: `just board [FOLDER] [--gate NAME=VALUE]...`. The default is a pinned clone.
board *args:
    engine/board/board.sh "$@"

# Refuse a release unless the board is green by default and with every proposal on.
release-check *folder:
    engine/board/board.sh "$@"
    engine/board/board.sh "$@" --gate custom-page-sizes=on

# Time decoding, both compilers and each tier's code with criterion.
micro *args:
    cargo bench --package breakeven-micro --bench time -- "$@"

# Count the instructions of the same. Needs valgrind.
instructions *args:
    cargo install --quiet --locked --debug --root .cache/iai iai-callgrind-runner@0.16.1
    IAI_CALLGRIND_RUNNER="$PWD/.cache/iai/bin/iai-callgrind-runner" \
        cargo bench --package breakeven-micro --bench instructions -- "$@"

# Time host calls, calls into the guest and instantiating beside the peers, after `just peers`.
embed module="benches/corpus/modules/json.wasm":
    cargo build --release --package breakeven-micro --example embed
    for engine in target/release/examples/embed benches/peers/target/release/peer-wasmi benches/peers/target/release/peer-cranelift; do \
        printf '%-16s' "${engine##*/}" && "$engine" embed "$1"; \
    done

# Time async calls, and measure the memory of suspended guests, beside wasmtime, after `just peers`.
suspend guests="10000":
    cargo build --release --package breakeven-micro --example suspend
    for engine in target/release/examples/suspend benches/peers/target/release/peer-suspend; do \
        printf '%-16s' "${engine##*/}" && "$engine" "$1"; \
    done

# Time calls and streams in the component model beside wasmtime: `just components [CASE]`.
components *case:
    cargo build --release --package breakeven-micro --example components
    cargo build --release --locked --manifest-path benches/peers/Cargo.toml --package peer-components
    for engine in target/release/examples/components benches/peers/target/release/peer-components; do \
        echo "${engine##*/}" && "$engine" benches/micro/components "$@"; \
    done

# Build the wider set of workloads into benches/wide/built/.
wide *parts:
    benches/wide/build.sh "$@"

# Install the applications into benches/applications/built/. Needs npm and pip.
applications:
    benches/applications/install.sh

# Time each feature of WebAssembly, through the command line and the library, beside the peers, after `just peers`.
features *args:
    benches/features/build.sh
    cargo build --release --package breakeven-cli --bin breakeven --package breakeven-micro --example embed
    cargo lab workloads run --corpus benches/features/manifest.toml --sizes short,medium --rounds 5 "$@" \
        --engine breakeven --engine library --engine wasmi --engine winch --engine cranelift --engine v8 --engine jsc
    cargo lab workloads run --corpus benches/features/manifest.toml --sizes short,medium fuel --rounds 5 \
        --fuel --engine breakeven --engine library --engine wasmi --engine winch --engine cranelift

# Run a checkout of WebAssembly/wasi-testsuite, branch prod/testsuite-base. `any` adds the tests that reach past loopback.
wasi-testsuite path network="loopback":
    WASI_TESTSUITE="$(cd "$1" && pwd)" WASI_TESTSUITE_NETWORK="$2" cargo test --package breakeven-cli --test it -- --ignored --nocapture wasi_testsuite

# Fuzz the validator, the tiers, sequences of API calls, WASI and components: `just fuzz execute --count 200000`.
fuzz *args:
    fuzz/run.sh "$@"

# Run the threaded tests under ThreadSanitizer, on x86-64 Linux: `just tsan [FILTER]...`.
tsan *args:
    fuzz/tsan.sh "$@"

# Run the board under valgrind, on a random mix of tiers. docs/internals/board.md lists what it gets wrong itself.
valgrind folder:
    cargo build --release --package breakeven-cli
    valgrind --quiet --sigill-diagnostics=no --max-stackframe=2000000 --px-default=allregs-at-each-insn \
        target/release/breakeven wast --gate guard-pages=off --gate tier-seed=5 "$1"
