"""Runs a module on an engine that takes Breakeven's command line."""

import hashlib
import json
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEER_BINARIES = ROOT / "benches/peers/target/release"

PEERS = {
    "wasmi": [str(PEER_BINARIES / "peer-wasmi"), "run"],
    "winch": [str(PEER_BINARIES / "peer-winch"), "run"],
    "cranelift": [str(PEER_BINARIES / "peer-cranelift"), "run"],
    "v8": [str(ROOT / ".cache/node/bin/node"), str(ROOT / "benches/peers/v8.mjs"), "run"],
}
ENGINES = {
    "breakeven": [str(ROOT / "target/release/breakeven"), "run"],
    "library": [str(ROOT / "target/release/examples/embed"), "run"],
    **PEERS,
}


class Refused(Exception):
    """The engine did not run the module to its end."""


@dataclass(frozen=True)
class Run:
    """What one process printed, and the milliseconds that it reported."""

    sha256: str
    execute: float
    total: float


def command(engine: str) -> list[str]:
    """The command for an engine's name and extra flags, or for a command line of its own."""
    first, *rest = shlex.split(engine)
    return [*ENGINES.get(first, [first]), *rest]


def run(engine: str, module: Path, work: int) -> Run:
    """Runs the module once, with an endless input of zeros."""
    with tempfile.NamedTemporaryFile() as file, open("/dev/zero", "rb") as zeros:
        line = [*command(engine), "--timings", file.name, str(module), str(work)]
        done = subprocess.run(line, stdin=zeros, capture_output=True, check=False)
        if done.returncode != 0:
            reason = done.stderr.decode(errors="replace").strip()
            raise Refused(f"{engine} exited with {done.returncode}: {reason[:400]}")
        timings = json.loads(Path(file.name).read_bytes())
    total = timings["decode_ns"] + timings["instantiate_ns"] + timings["execute_ns"]
    return Run(hashlib.sha256(done.stdout).hexdigest(), timings["execute_ns"] / 1e6, total / 1e6)
