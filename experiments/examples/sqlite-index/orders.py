"""Totals the orders of N customers, with or without first building an index.

Usage: orders.py off|on N
"""

import json
import os
import sqlite3
import sys
import time

ORDERS = 20_000
CUSTOMERS = 2_003


def database() -> sqlite3.Connection:
    """The same table every time. Both arms have it already, so making it is not timed."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER)")
    rows = ((i, i * 7919 % CUSTOMERS, i * 104_729 % 10_000) for i in range(ORDERS))
    db.executemany("INSERT INTO orders VALUES (?, ?, ?)", rows)
    db.commit()
    return db


def main(index: str, queries: int) -> None:
    db = database()
    start = time.perf_counter_ns()
    if index == "on":
        db.execute("CREATE INDEX by_customer ON orders (customer)")
    indexed = time.perf_counter_ns()
    query = "SELECT total(cents) FROM orders WHERE customer = ?"
    total = sum(db.execute(query, (i * 31 % CUSTOMERS,)).fetchone()[0] for i in range(queries))
    end = time.perf_counter_ns()

    print(total)
    if path := os.environ.get("BREAKEVEN_LAB_REPORT"):
        with open(path, "w", encoding="utf-8") as report:
            json.dump({"index_ns": indexed - start, "query_ns": end - indexed}, report)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
