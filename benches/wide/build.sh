#!/usr/bin/env bash
# Builds the wider set into built/: all of it, or the parts named.
# With `--native` first, it makes their native builds instead, and with `--twins`, both.
set -euo pipefail
cd "$(dirname "$0")"
. ../tools/toolchains.sh
mkdir -p built

for_wasm=true for_native=false
case ${1:-} in
    --native) for_wasm=false for_native=true && shift ;;
    --twins) for_native=true && shift ;;
esac

# The folder of a crate at the version in Cargo.lock.
crate() {
    cargo metadata --locked --format-version 1 | python3 -c '
import json, os, sys
packages = json.load(sys.stdin)["packages"]
print(*(os.path.dirname(p["manifest_path"]) for p in packages if p["name"] == sys.argv[1]))' "$1"
}

# build_c NAME LIBRARY_FOLDER ARGS...
build_c() {
    local args=(-w -DNDEBUG -D_GNU_SOURCE -I../corpus/c -I"$2" -ffile-prefix-map="$2"=. "c/$1.c" "${@:3}")
    if $for_wasm; then
        wasi_cc -Ic/no-jumps -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS -lwasi-emulated-process-clocks \
            "${args[@]}" -o "built/$1.wasm"
    fi
    if $for_native; then native_cc "${args[@]}" -o "$native/$1"; fi
}

[ $# -gt 0 ] || set -- rust sqlite lua quickjs zstd
for part; do
    case $part in
        rust)
            if $for_wasm; then rust_modules . built; fi
            if $for_native; then rust_natives .; fi
            ;;
        sqlite)
            from=$(crate libsqlite3-sys)/sqlite3
            build_c sqlite "$from" "$from/sqlite3.c" -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 \
                -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL
            ;;
        lua)
            from=$(echo "$(crate lua-src)"/lua-5.4.*)
            build_c lua "$from" '-Dluai_makeseed(L)=0' \
                "$from"/l{api,auxlib,baselib,code,ctype,debug,do,dump,func,gc,lex,mathlib,mem,object}.c \
                "$from"/l{opcodes,parser,state,string,strlib,table,tablib,tm,undump,vm,zio}.c
            ;;
        quickjs)
            from=$(crate rquickjs-sys)/quickjs
            build_c quickjs "$from" "$from"/{quickjs,libregexp,libunicode,libbf,cutils}.c
            ;;
        zstd)
            from=$(crate zstd-sys)/zstd/lib
            build_c zstd "$from" "$from"/{common,compress,decompress}/*.c -DZSTD_DISABLE_ASM -DZSTD_NO_INTRINSICS
            ;;
        *) echo "unknown part $part: use rust, sqlite, lua, quickjs or zstd" >&2 && exit 2 ;;
    esac
done

# Once every native build exists, this list of their hashes stands for them in `bench peers`.
if $for_native; then
    programs=$(rust_programs . && basename -s .c c/*.c)
    # shellcheck disable=SC2086
    if sums=$(cd "$native" && shasum -a 256 $programs 2>/dev/null); then echo "$sums" >"$native/wide.sha256"; fi
fi
