"""Times a suite of queries on each engine, and compares the answers."""

import argparse
import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from bench import data, engines
from bench.answers import Answer, difference
from bench.digest import answer_or_digest
from bench.report import print_table

ENGINES = {
    "duckdb": "in memory",
    "duckdb-compressed": "in memory, compressed",
    "duckdb-parquet": "from Parquet",
    "hearth": "one two-core worker, cached",
    "hearth-2": "two one-core workers, cached",
    "hearth-parquet": "one two-core worker, from Parquet",
    "hearth-2-parquet": "two one-core workers, from Parquet",
    "spark": "cached",
    "sail-parquet": "from Parquet",
}
CACHED_PEERS = ["duckdb", "duckdb-compressed", "hearth"]


@dataclass
class Result:
    load_seconds: float = 0
    stored_bytes: int | None = None
    resident_bytes: int | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)

    def total(self) -> float:
        return sum(self.seconds.values())


@contextlib.contextmanager
def loaded(
    name: str, dataset: data.Dataset, spark_url: str | None, result: Result
) -> Iterator[Callable[[str], pa.Table]]:
    """Starts an engine, loads the tables, and yields the way to fetch a query's rows. Notes the costs in `result`."""
    cached = not name.endswith("-parquet")
    if name.startswith("duckdb"):
        with engines.open_duckdb() as connection:
            compressed = name.endswith("-compressed")
            result.load_seconds = engines.seconds(lambda: engines.load_duckdb(connection, dataset, cached, compressed))
            result.stored_bytes = connection.sql("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()[0][0]
            yield lambda sql: connection.execute(sql).to_arrow_table()
    elif name in ("spark", "sail-parquet"):
        with engines.start_spark(spark_url) if name == "spark" else engines.start_sail() as session:
            result.load_seconds = engines.seconds(lambda: engines.load_session(session, dataset, cached))
            yield lambda sql: session.sql(sql).toArrow()
    else:
        with engines.start_hearth(workers=2 if name.startswith("hearth-2") else 1) as (cluster, session):
            result.load_seconds = engines.seconds(lambda: engines.load_session(session, dataset, cached))
            yield lambda sql: session.sql(sql).toArrow()
            time.sleep(2)  # Memory is measured when idle.
            result.stored_bytes = sum(worker["cache_bytes"] for worker in cluster.status()["workers"])
            result.resident_bytes = cluster.worker_memory()


def measure(name: str, dataset: data.Dataset, args: argparse.Namespace) -> Result:
    result = Result()
    with loaded(name, dataset, args.spark_url, result) as fetch:
        for query, sql in (dataset.for_duckdb() if name.startswith("duckdb") else dataset.queries).items():
            result.answers[query] = answer_or_digest(sql, fetch(sql))  # Also warms up.
            result.seconds[query] = engines.median_seconds(functools.partial(fetch, sql), args.runs, args.patience)
    print(f"{name} ({ENGINES[name]}): {result.total():.2f} s", file=sys.stderr)
    return result


def baseline_of(name: str, results: dict[str, Result]) -> Result | None:
    """The faster DuckDB that reads from the same place."""
    if name.startswith("duckdb"):
        return None
    peers = ["duckdb-parquet"] if name.endswith("-parquet") else ["duckdb", "duckdb-compressed"]
    return min((results[peer] for peer in peers if peer in results), key=Result.total, default=None)


def print_results(results: dict[str, Result], queries: list[str]) -> None:
    def times(pick: Callable[[Result], float]) -> Iterator[str]:
        for name, result in results.items():
            baseline = baseline_of(name, results)
            yield f"{pick(result) * 1000:.0f}" + (f" ({pick(result) / pick(baseline):.2f})" if baseline else "")

    def of_query(query: str) -> Callable[[Result], float]:
        return lambda result: result.seconds[query]

    def megabytes(size: int | None) -> str:
        return "" if size is None else f"{size / 1e6:.0f}"

    print("Median milliseconds, and in brackets the ratio to DuckDB: its faster in-memory mode, or from Parquet.\n")
    print_table(
        [
            ["", *results],
            *([query, *times(of_query(query))] for query in queries),
            ["total", *times(Result.total)],
            ["load", *(f"{result.load_seconds * 1000:.0f}" for result in results.values())],
            ["stored MB", *(megabytes(result.stored_bytes) for result in results.values())],
            ["resident MB", *(megabytes(result.resident_bytes) for result in results.values())],
        ]
    )


def duckdb_answers(dataset: data.Dataset) -> dict[str, Answer]:
    with loaded("duckdb-parquet", dataset, None, Result()) as fetch:
        return {query: answer_or_digest(sql, fetch(sql)) for query, sql in dataset.for_duckdb().items()}


def differences(dataset: data.Dataset, actual: dict[str, Answer], expected: dict[str, Answer]) -> list[str]:
    found = {query: difference(sql, actual[query], expected[query]) for query, sql in dataset.queries.items()}
    return [f"{query}: {problem}" for query, problem in found.items() if problem]


def all_agree(dataset: data.Dataset, answers: dict[str, dict[str, Answer]], expected: dict[str, Answer]) -> bool:
    problems = [f"{name} {text}" for name, actual in answers.items() for text in differences(dataset, actual, expected)]
    print("\n".join(problems) or f"All answers agree: {', '.join(answers)}.", flush=True)
    return not problems


def compare(dataset: data.Dataset, names: list[str], args: argparse.Namespace) -> tuple[dict[str, Result], bool]:
    """Prints and returns each engine's times, and whether Hearth's answers are DuckDB's."""
    results = {name: measure(name, dataset, args) for name in names}
    print_results(results, list(dataset.queries))
    expected = results["duckdb"].answers if "duckdb" in results else duckdb_answers(dataset)
    ours = {name: result.answers for name, result in results.items() if name.startswith("hearth")}
    return results, all_agree(dataset, ours, expected)


def race(dataset: data.Dataset, args: argparse.Namespace, usual_engines: list[str] = CACHED_PEERS) -> bool:
    return compare(dataset.only(args.queries), args.engines or usual_engines, args)[1]


def tpch(args: argparse.Namespace) -> bool:
    return race(data.tpch(args.scale, args.data), args, [name for name in ENGINES if name != "sail-parquet"])


def tpcds(args: argparse.Namespace) -> bool:
    return race(data.tpcds(args.scale, args.data), args)
