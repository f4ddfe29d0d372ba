#!/usr/bin/env bash
# Counts instructions under qemu, for each program of the wider set or for those named:
#   execute: those of baseline code for aarch64, and of the code that wasmtime's Cranelift makes
#   compile: those that compile a byte of module, for aarch64 and for x86-64
# It needs `just wide`, pip, and the command line of wasmtime 48. BREAKEVEN and BREAKEVEN_AARCH64 name built engines.
set -euo pipefail
cd "$(dirname "$0")/../.."
mode=${1:?usage: count.sh execute|compile [PROGRAM]...}
programs=("${@:2}")
((${#programs[@]})) || mapfile -t programs < <(basename -s .wasm benches/wide/built/*.wasm)

build=(--release --package breakeven-cli --no-default-features --features baseline)
[[ -v BREAKEVEN_AARCH64 ]] || .ci/aarch64 build "${build[@]}"
[[ -v BREAKEVEN || $mode == execute ]] || cargo build "${build[@]}"
aarch64=${BREAKEVEN_AARCH64:-target/aarch64/aarch64-unknown-linux-gnu/release/breakeven}
x86_64=${BREAKEVEN:-target/release/breakeven}
gates=(--no-cache --gate optimize=off --gate parallel-compile=off --gate parallel-validate=off)

tools=.cache/aarch64
mkdir -p "$tools"
cc -O2 -shared -fPIC -o "$tools/counter.so" benches/aarch64/counter.c

# count ARCHITECTURE COMMAND...
count() {
    "qemu-$1" -L "/usr/$1-linux-gnu" -plugin "$tools/counter.so" "${@:2}" 2>&1 >/dev/null |
        sed -n 's/^instructions //p'
}

# size PROGRAM CLASS: its work in the manifest.
size() {
    sed -n "/^name = \"$1\"/,\$p" benches/wide/manifest.toml | grep -A1 -m1 -F "sizes.$2]" | sed -n 's/^work = //p'
}

# executed PROGRAM COMMAND...: the difference between two sizes, which leaves out loading and compiling.
executed() {
    echo $(($(count aarch64 "${@:2}" "$(size "$1" medium)") - $(count aarch64 "${@:2}" 1)))
}

# compiling ARCHITECTURE ENGINE MODULE: each run stops at the missing export, once the module is loaded.
compiling() {
    local run=("$1" "$2" run "${gates[@]}" --invoke none)
    echo $(($(count "${run[@]}" --gate baseline=eager "$3") - $(count "${run[@]}" --gate baseline=off "$3")))
}

execute() {
    [[ -d $tools/wasmtime ]] ||
        pip install --quiet --target "$tools" --only-binary :all: --platform manylinux2014_aarch64 wasmtime==48.0.0
    aarch64-linux-gnu-gcc -O2 -o "$tools/precompiled" benches/aarch64/precompiled.c \
        -L "$tools/wasmtime/linux-aarch64" -l:_libwasmtime.so "-Wl,-rpath,$PWD/$tools/wasmtime/linux-aarch64"
    echo program baseline cranelift
    for name in "${programs[@]}"; do
        local module=benches/wide/built/$name.wasm code=$tools/$name.cwasm
        [[ $code -nt $module ]] || wasmtime compile -C collector=drc --target aarch64-unknown-linux-gnu -o "$code" "$module"
        echo "$name" "$(executed "$name" "$aarch64" run "${gates[@]}" --gate baseline=eager "$module")" \
            "$(executed "$name" "$tools/precompiled" "$code")"
    done
}

compile() {
    echo program aarch64 x86-64
    for name in "${programs[@]}"; do
        local module=benches/wide/built/$name.wasm
        local bytes
        bytes=$(wc -c <"$module")
        echo "$name" $(($(compiling aarch64 "$aarch64" "$module") / bytes)) $(($(compiling x86_64 "$x86_64" "$module") / bytes))
    done
}

"$mode" | awk 'NR == 1 { print $0, "ratio"; next }
    { printf "%s %.3f\n", $0, $2 / $3; logs += log($2 / $3) }
    END { printf "geomean - - %.3f\n", exp(logs / (NR - 1)) }'
