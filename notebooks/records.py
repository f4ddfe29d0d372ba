"""Committed records as polars frames, for the notebooks.

BREAKEVEN_LAB names a built lab to use instead of `cargo lab`, and BREAKEVEN_RESULTS another
folder of records.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import polars as pl

ROOT = Path(__file__).resolve().parent.parent
RESULTS = Path(os.environ.get("BREAKEVEN_RESULTS", ROOT / "results")).resolve()
TEXT = ("record", "topic", "stage", "arm", "role", "workload", "size", "unit")


def samples(*names: str) -> pl.DataFrame:
    """A row for each sample of the named gates' newest records, or of every record."""
    lab = [os.environ["BREAKEVEN_LAB"]] if "BREAKEVEN_LAB" in os.environ else ["cargo", "lab"]
    command = [*lab, "export", "--results", str(RESULTS), *names]
    exported = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    table = pl.read_csv(exported, infer_schema=False)
    return table.with_columns(pl.exclude(*TEXT).cast(pl.Int64))


def as_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """A record of either format, with format 2's keys. Format 1's break-even is only a model's."""
    if record["format"] == 1:
        record["plan"]["metric"] = "time"
        record["searches"] = record["results"]["searches"] = []
        for challenger in record["results"].get("challengers", []):
            for each in [challenger, *challenger["cells"]]:
                each["model"], each["break_even"] = each["break_even"], None
    return record


def newest() -> dict[str, dict[str, Any]]:
    """The `record.json` of each topic's newest valid record."""
    records = {path: json.loads(path.read_bytes()) for path in RESULTS.glob("*/*/record.json")}
    by_time = sorted(records.items(), key=lambda item: item[1]["time"])
    return {
        path.parent.parent.name: {**as_format_2(record), "folder": str(path.parent)}
        for path, record in by_time
        if record["results"]["verdict"] != "invalid"
    }


def paired(table: pl.DataFrame, role: str) -> pl.DataFrame:
    """Each main-stage sample of a role, beside the incumbent's from the same block and cell."""
    main = table.filter(pl.col("stage") == "main")
    return main.filter(pl.col("role") == role).join(
        main.filter(pl.col("role") == "incumbent"),
        on=["record", "block", "workload", "size"],
        suffix="_incumbent",
    )


def block_ratios(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each block's ratio of total times: the geometric mean over its cells."""
    ratio = (pl.col("total_ns") / pl.col("total_ns_incumbent")).log().mean().exp()
    keys = ["topic", "record", "arm", "block"]
    return pairs.group_by(keys).agg(ratio.alias("ratio")).sort(keys)
