"""TPC-H, cached, on workers that have far less memory than the data needs."""

import argparse
import time

from bench import data, engines, race
from bench.answers import Answer
from bench.report import print_table
from tests.harness.cluster import Cluster, process_status

WORKERS = 2
MEMORY = "512m"
MOST_RESIDENT_BYTES = 800_000_000


def run(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data).only(args.queries)
    table = [["", "seconds", *(f"worker {number + 1}: peak MB so far" for number in range(WORKERS))]]
    answers = {}
    with Cluster(WORKERS, engines.CORES // WORKERS, MEMORY) as cluster, engines.session_on(cluster.url) as session:
        pids = [worker["pid"] for worker in cluster.status()["workers"]]

        def note(step: str, start: float) -> int:
            peaks = [process_status(pid, "VmHWM") for pid in pids]
            table.append([step, f"{time.perf_counter() - start:.1f}", *(f"{peak / 1e6:.0f}" for peak in peaks)])
            return max(peaks)

        start = time.perf_counter()
        engines.load_session(session, dataset, cached=True)
        note("load", start)
        first_query = time.perf_counter()
        for name, sql in dataset.queries.items():
            start = time.perf_counter()
            answers[name] = Answer.from_arrow(session.sql(sql).toArrow())
            note(name, start)
        peak = note("all queries", first_query)
    print_table(table)
    print(f"The highest peak is {peak / 1e6:.0f} MB, and {MOST_RESIDENT_BYTES / 1e6:.0f} MB are allowed.")
    agree = race.all_agree(dataset, {f"--memory {MEMORY}": answers}, race.duckdb_answers(dataset))
    return agree and peak <= MOST_RESIDENT_BYTES
