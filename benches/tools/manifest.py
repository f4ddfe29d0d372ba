"""Reads and writes a manifest of workloads."""

import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HEADER = "# `work` and `sha256` are written by benches/tools/workloads.py: see docs/workloads.md.\n"


@dataclass
class Size:
    """An argument, and the hash of what the program prints for it."""

    work: int
    sha256: str = ""


@dataclass
class Workload:
    """One program at several sizes."""

    name: str
    module: str
    language: str
    description: str
    sets: list[str]
    sizes: dict[str, Size] = field(default_factory=dict)


@dataclass
class Manifest:
    """The workloads that one file lists."""

    path: Path
    workloads: list[Workload]

    @staticmethod
    def read(path: Path) -> "Manifest":
        workloads = []
        for entry in tomllib.loads(path.read_text(encoding="utf-8"))["workload"]:
            sizes = {name: Size(**size) for name, size in entry.pop("sizes", {}).items()}
            workloads.append(Workload(**entry, sizes=sizes))
        return Manifest(path, workloads)

    def module(self, workload: Workload) -> Path:
        return self.path.parent / workload.module

    def write(self) -> None:
        lines = [HEADER]
        for workload in self.workloads:
            lines.append("[[workload]]")
            lines += [f"{k} = {json.dumps(v)}" for k, v in vars(workload).items() if k != "sizes"]
            for name, size in workload.sizes.items():
                lines.append(f"[workload.sizes.{name}]")
                lines += [f"{key} = {json.dumps(value)}" for key, value in vars(size).items()]
            lines.append("")
        self.path.write_text("\n".join(lines), encoding="utf-8")
