"""Many sessions run TPC-H at once, for long enough to show leaks."""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from pyspark.sql import SparkSession

from bench import data, engines, race
from bench.answers import Answer, difference
from bench.report import print_table
from tests.harness.cluster import open_session, process_status

SESSIONS = 64
LEAST_THROUGHPUT = 0.9
MOST_GROWTH = 1.1
SAMPLES = 120
PARTS = 5  # The first is for warming up, and the last is compared with the second.


@dataclass
class Run:
    seconds: float
    cpu_seconds: float = 0  # Of the daemons and the clients.
    latencies: list[float] = field(default_factory=list)  # Of the queries that ended in time.
    problems: list[str] = field(default_factory=list)
    samples: list[dict[str, float]] = field(default_factory=list)

    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def resources(processes: dict[str, int]) -> dict[str, float]:
    sample = {}
    for name, pid in processes.items():
        sample[f"{name}: resident MB"] = process_status(pid, "VmRSS") / 1e6
        sample[f"{name}: threads"] = process_status(pid, "Threads")
        sample[f"{name}: open files"] = len(os.listdir(f"/proc/{pid}/fd"))
    return sample


def cpu_seconds(pids: Iterable[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in pids)
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


@dataclass
class Workload:
    queries: dict[str, str]
    expected: dict[str, pa.Table]
    processes: dict[str, int]

    def problem_with(self, name: str, session: SparkSession) -> str | None:
        sql, expected = self.queries[name], self.expected[name]
        try:
            actual = session.sql(sql).toArrow()
        except Exception as error:
            return str(error)
        if actual.equals(expected):
            return None
        return difference(sql, Answer.from_arrow(actual), Answer.from_arrow(expected))

    def run(self, sessions: Sequence[SparkSession], seconds: float) -> Run:
        """Each session has a thread, which starts at another query and sends the next as soon as it has an answer."""
        run = Run(seconds)
        pids = [os.getpid(), *self.processes.values()]
        cpu_at_start = cpu_seconds(pids)
        end = time.perf_counter() + seconds

        def keep_asking(first: int, session: SparkSession) -> None:
            for name in itertools.islice(itertools.cycle(self.queries), first, None):
                start = time.perf_counter()
                if problem := self.problem_with(name, session):
                    run.problems.append(f"{name}: {problem}")
                if (now := time.perf_counter()) > end:
                    return
                run.latencies.append(now - start)

        with ThreadPoolExecutor(len(sessions)) as threads:
            asking = [threads.submit(keep_asking, first, session) for first, session in enumerate(sessions)]
            while wait(asking, seconds / SAMPLES).not_done and time.perf_counter() < end:
                run.samples.append(resources(self.processes))
            run.cpu_seconds = cpu_seconds(pids) - cpu_at_start
        for thread in asking:
            thread.result()
        return run


def stays_flat(samples: list[dict[str, float]]) -> bool:
    size = len(samples) // PARTS
    means = {
        name: [statistics.mean(sample[name] for sample in samples[i * size : (i + 1) * size]) for i in range(PARTS)]
        for name in samples[0]
    }
    header = ["mean in part", *(str(part + 1) for part in range(PARTS))]
    print_table([header, *([name, *(f"{mean:.0f}" for mean in parts)] for name, parts in means.items())])
    growing = [name for name, parts in means.items() if parts[-1] > MOST_GROWTH * parts[1] + 1]
    print(f"These grow: {', '.join(growing)}." if growing else "Nothing grows.")
    return not growing


def run(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data).only(args.queries)
    with engines.start_hearth(workers=2) as (cluster, loader):
        engines.load_session(loader, dataset, cached=True)
        expected = {name: loader.sql(sql).toArrow() for name, sql in dataset.queries.items()}
        answers = {name: Answer.from_arrow(table) for name, table in expected.items()}
        if not race.all_agree(dataset, {"one session": answers}, race.duckdb_answers(dataset)):
            return False
        sessions = [open_session(cluster.url) for _ in range(SESSIONS)]
        for session in sessions:
            engines.load_session(session, dataset, cached=False)  # Its views find the loader's caches.
        status = cluster.status()
        workers = {f"worker {number + 1}": worker["pid"] for number, worker in enumerate(status["workers"])}
        workload = Workload(dataset.queries, expected, {"master": status["master"]["pid"], **workers})
        alone_seconds = max(args.seconds / 20, 5)
        before = workload.run(sessions[:1], alone_seconds)
        many = workload.run(sessions, args.seconds)
        after = workload.run(sessions[:1], alone_seconds)
        for session in sessions:
            session.stop()

    runs = {"1 session, before": before, f"{SESSIONS} sessions": many, "1 session, after": after}
    table = [["", "queries", "each second", "CPU ms each", "median ms", "slowest ms", "errors"]]
    for name, done in runs.items():
        seconds = done.cpu_seconds / len(done.latencies), statistics.median(done.latencies), max(done.latencies)
        times = (f"{value * 1000:.0f}" for value in seconds)
        table.append([name, str(len(done.latencies)), f"{done.rate():.1f}", *times, str(len(done.problems))])
    print_table(table)
    flat = stays_flat(many.samples)
    ratio = many.rate() / max(before.rate(), after.rate())
    problems = [problem for done in runs.values() for problem in done.problems]
    print(f"{SESSIONS} sessions do {ratio:.0%} of what one does at its best.", *problems[:10], sep="\n")
    return flat and ratio >= LEAST_THROUGHPUT and not problems
