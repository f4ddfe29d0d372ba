"""Runs a WASI command on wasmtime, compiled by Cranelift or by Winch.

Usage: run.py cranelift|winch MODULE ARGS...
"""

import json
import os
import sys
import time
from pathlib import Path

import wasmtime
from wasmtime import _bindings as c_api

# The values of wasmtime_strategy_t. `Config.strategy` has no word for Winch, but the C API does.
STRATEGIES = {"cranelift": 1, "winch": 2}


def main(compiler: str, path: Path, args: list[str]) -> None:
    config = wasmtime.Config()
    c_api.wasmtime_config_strategy_set(config.ptr(), STRATEGIES[compiler])
    engine = wasmtime.Engine(config)
    linker = wasmtime.Linker(engine)
    linker.define_wasi()
    wasi = wasmtime.WasiConfig()
    wasi.argv = [path.name, *args]
    wasi.inherit_stdout()
    store = wasmtime.Store(engine)
    store.set_wasi(wasi)
    binary = path.read_bytes()

    start = time.perf_counter_ns()
    module = wasmtime.Module(engine, binary)
    compiled = time.perf_counter_ns()
    entry = linker.instantiate(store, module).exports(store)["_start"]
    assert isinstance(entry, wasmtime.Func)
    instantiated = time.perf_counter_ns()
    try:
        entry(store)
    except wasmtime.ExitTrap as ending:
        if ending.code != 0:
            raise
    end = time.perf_counter_ns()

    if report := os.environ.get("BREAKEVEN_LAB_REPORT"):
        phases = {
            "compile_ns": compiled - start,
            "instantiate_ns": instantiated - compiled,
            "execute_ns": end - instantiated,
        }
        Path(report).write_text(json.dumps(phases), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
