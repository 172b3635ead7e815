"""TPC-H: the race, and the check of Hearth's answers against Spark's."""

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
}


@dataclass
class Result:
    load_seconds: float = 0
    stored_bytes: int | None = None
    resident_bytes: int | None = None
    seconds: dict[int, float] = field(default_factory=dict)
    answers: dict[int, Answer] = field(default_factory=dict)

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
    elif name == "spark":
        with engines.start_spark(spark_url) as session:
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
        for number, sql in dataset.queries.items():
            result.answers[number] = Answer.from_arrow(fetch(sql))  # Also warms up.
            result.seconds[number] = engines.median_seconds(functools.partial(fetch, sql), args.runs)
    print(f"{name} ({ENGINES[name]}): {result.total():.2f} s", file=sys.stderr)
    return result


def baseline_of(name: str, results: dict[str, Result]) -> Result | None:
    """The faster DuckDB that reads from the same place."""
    if name.startswith("duckdb"):
        return None
    peers = ["duckdb-parquet"] if name.endswith("-parquet") else ["duckdb", "duckdb-compressed"]
    return min((results[peer] for peer in peers if peer in results), key=Result.total, default=None)


def print_results(results: dict[str, Result], numbers: list[int]) -> None:
    def times(pick: Callable[[Result], float]) -> Iterator[str]:
        for name, result in results.items():
            baseline = baseline_of(name, results)
            yield f"{pick(result) * 1000:.0f}" + (f" ({pick(result) / pick(baseline):.2f})" if baseline else "")

    def of_query(number: int) -> Callable[[Result], float]:
        return lambda result: result.seconds[number]

    def megabytes(size: int | None) -> str:
        return "" if size is None else f"{size / 1e6:.0f}"

    print("Median milliseconds, and in brackets the ratio to DuckDB: its faster in-memory mode, or from Parquet.\n")
    print_table(
        [
            ["", *results],
            *([f"Q{number}", *times(of_query(number))] for number in numbers),
            ["total", *times(Result.total)],
            ["load", *(f"{result.load_seconds * 1000:.0f}" for result in results.values())],
            ["stored MB", *(megabytes(result.stored_bytes) for result in results.values())],
            ["resident MB", *(megabytes(result.resident_bytes) for result in results.values())],
        ]
    )


def duckdb_answers(dataset: data.Dataset) -> dict[int, Answer]:
    with loaded("duckdb-parquet", dataset, None, Result()) as fetch:
        return {number: Answer.from_arrow(fetch(sql)) for number, sql in dataset.queries.items()}


def differences(dataset: data.Dataset, actual: dict[int, Answer], expected: dict[int, Answer]) -> list[str]:
    found = {number: difference(sql, actual[number], expected[number]) for number, sql in dataset.queries.items()}
    return [f"Q{number}: {problem}" for number, problem in found.items() if problem]


def all_agree(dataset: data.Dataset, answers: dict[str, dict[int, Answer]], expected: dict[int, Answer]) -> bool:
    problems = [f"{name} {text}" for name, actual in answers.items() for text in differences(dataset, actual, expected)]
    print("\n".join(problems) or f"All answers agree: {', '.join(answers)}.")
    return not problems


def race(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data, args.queries)
    results = {name: measure(name, dataset, args) for name in args.engines}
    print_results(results, list(dataset.queries))
    expected = results["duckdb"].answers if "duckdb" in results else duckdb_answers(dataset)
    return all_agree(dataset, {name: result.answers for name, result in results.items()}, expected)


def check(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data, args.queries)
    with engines.start_spark(args.spark_url) as spark:
        expected = engines.session_answers(spark, dataset, cached=False)
        types = {number: spark.sql(sql).dtypes for number, sql in dataset.queries.items()}
    answers = {}
    same_types = True
    for source, cached in [("cached", True), ("from Parquet", False)]:
        answers[f"embedded {source}"] = engines.embedded_answers(dataset, cached)
        with engines.start_hearth(workers=2) as (_, session):
            answers[f"two workers {source}"] = engines.session_answers(session, dataset, cached)
            for number, sql in dataset.queries.items():
                if (ours := session.sql(sql).dtypes) != types[number]:
                    print(f"Q{number} has the columns {ours} instead of {types[number]}")
                    same_types = False
    return all_agree(dataset, answers, expected) and same_types
