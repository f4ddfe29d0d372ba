#!/usr/bin/env bash
# Rebuilds modules/ and the native builds: all of them, or those of the languages named.
set -euo pipefail
cd "$(dirname "$0")"
. ../tools/toolchains.sh

build_c() {
    for source in c/*.c; do
        name=$(basename "$source" .c)
        simd=$([[ $name == simd-* ]] && echo -msimd128 || true)
        wasi_cc $simd "$source" -o "modules/$name.wasm"
        native_cc -Wall -Wextra -Werror "$source" -o "$native/$name"
    done
}

build_go() {
    for source in go/*/main.go; do
        name=$(basename "$(dirname "$source")")
        build=(build -C go -trimpath -buildvcs=false -ldflags='-s -w')
        GOOS=wasip1 GOARCH=wasm pinned_go "${build[@]}" -o "../modules/$name.wasm" "./$name"
        pinned_go "${build[@]}" -o "$native/$name" "./$name"
    done
}

[ $# -gt 0 ] || set -- rust c go wat
for language; do
    case $language in
        rust) rust_modules rust modules; rust_natives rust ;;
        c) build_c ;;
        go) build_go ;;
        wat)
            for source in wat/*.wat; do
                name=$(basename "$source" .wat)
                assemble "$source" "modules/$name.wasm"
                native_cc -Wall -Wextra -Werror "wat/$name.c" -o "$native/$name"
            done
            ;;
        *) echo "unknown language $language: use rust, c, go or wat" >&2 && exit 2 ;;
    esac
done
chmod 644 modules/*.wasm
