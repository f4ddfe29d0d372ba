#!/usr/bin/env python3
"""Keeps a manifest of workloads true, and runs its workloads on any engine."""

import argparse
import hashlib
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import engines
import sizing
from manifest import Manifest, Size, Workload

AMPLE_FUEL = 10**15


def expected_hash(manifest: Manifest, workload: Workload, work: int) -> str:
    """The hash of the native twin's output; for a feature, what two unrelated peers agree on."""
    if "features" not in workload.sets:
        twin = engines.ROOT / ".cache/native" / workload.name
        printed = subprocess.run([twin, str(work)], capture_output=True, check=True).stdout
        return hashlib.sha256(printed).hexdigest()
    hashes = []
    for peer in ("cranelift", "v8", "wasmi"):
        with suppress(engines.Refused):
            hashes.append(engines.run(peer, manifest.module(workload), work).sha256)
        if len(hashes) == 2 and hashes[0] == hashes[1]:
            return hashes[0]
    sys.exit(f"{workload.name}: no two peers agree on the output for {work}")


def rewrite(manifest: Manifest, chosen: list[Workload], resize: bool) -> None:
    """Records the expected outputs, after choosing the sizes anew if `resize`."""
    for workload in chosen:
        if resize:
            embedded = not {"embedded", "proposals"}.isdisjoint(workload.sets)
            works = sizing.choose(manifest.module(workload), embedded)
            workload.sizes = {name: Size(work) for name, work in works.items()}
            print(workload.name, works, flush=True)
        for size in workload.sizes.values():
            size.sha256 = expected_hash(manifest, workload, size.work)
        manifest.write()


def time_cell(module: Path, size: Size, names: list[str], rounds: int) -> list[float | str]:
    """Each engine's median total time over interleaved rounds, or why it has none."""
    times: dict[str, list[float]] = {name: [] for name in names}
    faults: dict[str, str] = {}
    for name in names * rounds:
        try:
            if name not in faults:
                run = engines.run(name, module, size.work)
                times[name].append(run.total)
                if run.sha256 != size.sha256:
                    faults[name] = "wrong"
        except engines.Refused as refusal:
            faults[name] = "refused"
            if name.split()[0] not in engines.PEERS:
                print(refusal, file=sys.stderr)
    return [faults.get(name) or statistics.median(times[name]) for name in names]


def table(manifest: Manifest, chosen: list[Workload], args: argparse.Namespace) -> bool:
    """Prints total milliseconds. True if no output was wrong and the first engine ran them all."""
    names = args.engine or ["breakeven", *engines.PEERS]
    print(f"{'ms':26}", *(f"{name[:12]:>12}" for name in names))
    if args.fuel:
        names = [f"{name} --fuel {AMPLE_FUEL}" for name in names]
    sound = True
    for size in args.sizes.split(","):
        for workload in chosen:
            cells = time_cell(manifest.module(workload), workload.sizes[size], names, args.rounds)
            sound &= "wrong" not in cells and cells[0] != "refused"
            texts = (f"{c:>12}" if isinstance(c, str) else f"{c:12.2f}" for c in cells)
            print(f"{workload.name:18} {size:7}", *texts, flush=True)
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "action",
        choices=["hash", "size", "run"],
        help="record the expected outputs; choose the sizes too; or check and time engines",
    )
    parser.add_argument("manifest", type=Path)
    parser.add_argument("names", nargs="*", help="workloads or sets (default: all)")
    parser.add_argument("--engine", action="append", help="a name with flags, or a command line")
    parser.add_argument("--fuel", action="store_true", help="have each engine meter fuel")
    parser.add_argument("--sizes", default="short,medium")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_intermixed_args()

    manifest = Manifest.read(args.manifest)
    labels = [{workload.name, *workload.sets} for workload in manifest.workloads]
    if unknown := set(args.names).difference(*labels):
        parser.error(f"{args.manifest} has no workload or set named {', '.join(sorted(unknown))}")
    chosen = [
        workload
        for workload, its_labels in zip(manifest.workloads, labels, strict=True)
        if not args.names or its_labels.intersection(args.names)
    ]
    try:
        if args.action != "run":
            rewrite(manifest, chosen, resize=args.action == "size")
        elif not table(manifest, chosen, args):
            sys.exit(1)
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is not built: see docs/workloads.md")


if __name__ == "__main__":
    main()
