"""Printing a large result into a pipe, against DuckDB's command line. Times include starting the process."""

import argparse
import statistics

from bench import data, engines
from bench.report import print_table
from tests.harness.cluster import BIN
from tests.harness.pipes import Drained, drain

ROWS = 10_000_000
# Both engines print these the same, byte for byte.
QUERY = """SELECT id, id % 1000 AS bucket, concat('customer-', id) AS name,
CAST(id % 100000 AS DECIMAL(12, 2)) AS price, DATE '2020-01-01' + CAST(id % 2000 AS INT) AS day
FROM range({}) AS t(id)"""


def cells(runs: list[Drained]) -> list[str]:
    return [f"{statistics.median(run.seconds for run in runs):.2f}", f"{max(run.peak_bytes for run in runs) / 1e6:.0f}"]


def race(args: argparse.Namespace) -> bool:
    duckdb = [
        str(data.environment("duckdb-cli") / "bin" / "duckdb"),
        *["-init", "/dev/null", "-csv", "-newline", "\n", "-cmd", f"SET threads = {engines.CORES}", "-c"],
    ]
    hearth = [str(BIN / "hearth"), "sql", f"--cores={engines.CORES}", "--format=csv", "-e"]
    table = [["rows", "MB of CSV", "DuckDB seconds", "peak MB", "Hearth seconds", "peak MB"]]
    same = True
    for rows in [ROWS // 4, ROWS]:
        theirs, ours = (
            [drain([*command, QUERY.format(rows)]) for _ in range(args.runs)] for command in (duckdb, hearth)
        )
        same &= len({run.checksum for run in theirs + ours}) == 1
        table.append([str(rows), f"{ours[0].output_bytes / 1e6:.0f}", *cells(theirs), *cells(ours)])
    print_table(table)
    if not same:
        print("The outputs differ.")
    return same
