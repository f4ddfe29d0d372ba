"""Chooses a workload's sizes from the peers' timings alone."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import engines

TINY_EXECUTE_MS = 0.5
EMBEDDED_SHORT_EXECUTE_MS = 3.0
# The best peer's total time: the aim, and the end of the class.
CLASSES_MS = {"short": (5.0, 10.0), "medium": (35.0, 100.0), "long": (400.0, 4000.0)}
OPTIMIZING = {"cranelift", "v8"}
# Roughly how much faster than wasmi a compiler's code runs.
COMPILED_SPEEDUP = 10


def round_work(work: float) -> int:
    """Two significant digits, and at least 1."""
    return max(1, int(float(f"{work:.2g}")))


def solve(time: Callable[[int], float], aim: float, work: int) -> int:
    """The work at which `time`, a roughly straight line, is within 15% of `aim`."""
    floor = time(1)
    if floor >= aim:
        return 1
    for _ in range(6):
        took = time(work)
        if abs(took - aim) < 0.15 * min(aim, 2 * (aim - floor)):
            break
        growth = (aim - floor) / max(took - floor, (aim - floor) / 12)
        work = round_work(work * growth)
        # Long runs are dear and straight enough, so one near the aim is not checked again.
        if aim > 100 and 0.4 < growth < 2.5:
            break
    return work


def choose_tiny(execute: Callable[[int], float]) -> int:
    """A little work on top of the start-up, or the least possible where that is long already."""
    start_up = execute(1)
    return (
        1 if start_up > EMBEDDED_SHORT_EXECUTE_MS else solve(execute, start_up + TINY_EXECUTE_MS, 1)
    )


def choose(module: Path, embedded: bool) -> dict[str, int]:
    """The work for each size."""
    start: dict[str, float] = {}
    for peer in engines.PEERS:
        with suppress(engines.Refused):
            start[peer] = engines.run(peer, module, 1).total
    # Where wasmi lacks a proposal, the quickest peer to start stands in for it.
    reference = "wasmi" if "wasmi" in start else min(start, key=lambda peer: start[peer])
    scale = 1 if reference == "wasmi" else COMPILED_SPEEDUP

    @cache
    def fastest(peer: str, work: int) -> engines.Run:
        runs = [engines.run(peer, module, work)]
        if runs[0].total < 50:
            runs += [engines.run(peer, module, work) for _ in range(1 if peer == "v8" else 2)]
        return min(runs, key=lambda run: run.total)

    def execute(work: int) -> float:
        start_up = fastest(reference, 1).execute
        return start_up + scale * (fastest(reference, work).execute - start_up)

    def by_total(name: str, guess: int) -> int:
        aim, end = CLASSES_MS[name]
        floor = min(
            fastest(peer, 1).total for peer in start if start[peer] < 2 * min(start.values())
        )
        if floor >= end:
            return 1
        # A module that is slow to start still gets some work, inside its class.
        aim = max(aim, min(1.3 * floor, (floor + end) / 2))
        racing = OPTIMIZING if name == "long" else set(start)
        rivals = [peer for peer in start if peer in racing and start[peer] < 1.5 * aim]
        return solve(lambda work: min(fastest(p, work).total for p in rivals or start), aim, guess)

    tiny = choose_tiny(execute)
    short = (
        solve(execute, EMBEDDED_SHORT_EXECUTE_MS, 4 * tiny)
        if embedded
        else by_total("short", 4 * tiny)
    )
    short = max(short, 2 * tiny)
    medium = max(by_total("medium", 8 * short), 2 * short)
    return {"tiny": tiny, "short": short, "medium": medium, "long": by_total("long", 10 * medium)}
