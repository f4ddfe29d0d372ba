#!/usr/bin/env bash
# Builds the wider set into built/: all of it, or the parts named.
# With `--twins` first, it also makes the native builds that give the expected outputs.
set -euo pipefail
cd "$(dirname "$0")"
. ../tools/toolchains.sh
mkdir -p built

twins=false
[ "${1:-}" != --twins ] || { twins=true && shift; }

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
    wasi_cc -Ic/no-jumps -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS -lwasi-emulated-process-clocks \
        "${args[@]}" -o "built/$1.wasm"
    if $twins; then native_cc -O0 "${args[@]}" -o "$native/$1"; fi
}

[ $# -gt 0 ] || set -- rust sqlite lua quickjs zstd
for part; do
    case $part in
        rust)
            rust_modules . built
            if $twins; then rust_twins .; fi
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
