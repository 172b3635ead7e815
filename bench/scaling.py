"""How the daemons' CPU time grows with the size of a statement, a plan or a folder. The client's time is left out."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

from bench.report import print_table
from tests.harness.cluster import Cluster, open_session
from tests.harness.large_inputs import LARGE_INPUTS

DIVISORS = [4, 2, 1]


def race(args: argparse.Namespace) -> bool:
    table = [["input", "client", "CPU ms at a quarter", "at half", "at full size", "full / half"]]
    right = True
    with Cluster(workers=2) as cluster:
        spark = open_session(cluster.url)
        for name, (make, size) in LARGE_INPUTS.items():
            medians: dict[str, list[float]] = {"PySpark": [], "CLI": []}
            for divisor in DIVISORS:
                with tempfile.TemporaryDirectory() as folder:
                    large = make(size // divisor, Path(folder))
                    runs = [partial(large.run_in_pyspark, spark), partial(large.run_in_command, cluster.url)]
                    for times, run in zip(medians.values(), runs, strict=True):
                        clock = [cluster.cpu_seconds()]
                        for _ in range(args.runs):
                            right &= run() == large.row
                            clock.append(cluster.cpu_seconds())
                        times.append(statistics.median(b - a for a, b in zip(clock, clock[1:], strict=False)))
            for client, times in medians.items():
                cells = [f"{seconds * 1000:,.0f}" for seconds in times]
                table.append([f"{size:,} {name}", client, *cells, f"{times[-1] / times[-2]:.1f}"])
    print_table(table)
    if not right:
        print("An answer is wrong.")
    return right
