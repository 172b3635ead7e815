"""Checks Hearth's answers against Spark's."""

import argparse
import contextlib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import feather
from pyspark.sql import SparkSession

from bench import data, engines
from bench.answers import Answer, Row, first_difference, same_value

SUITES = {"tpch": data.tpch, "tpcds": data.tpcds}


class Reference:
    """Spark's answers over one dataset. Each is kept beside the data, and Spark starts only for a new one."""

    def __init__(self, dataset: data.Dataset, url: str | None, stack: contextlib.ExitStack) -> None:
        self.dataset, self.url, self.stack = dataset, url, stack
        self.folder = next(iter(dataset.tables.values())).parent / "spark"
        self.spark: SparkSession | None = None

    def answer(self, sql: str) -> Answer:
        return Answer.from_arrow(self._table(sql))

    def columns(self, sql: str) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind in json.loads(self._table(sql).schema.metadata[b"dtypes"])]

    def _table(self, sql: str) -> pa.Table:
        path = self.folder / f"{hashlib.sha256(sql.encode()).hexdigest()[:16]}.arrow"
        if not path.exists():
            self._ask(sql, path)
        return feather.read_table(path)

    def _ask(self, sql: str, path: Path) -> None:
        if self.spark is None:
            self.spark = self.stack.enter_context(engines.start_spark(self.url))
            engines.load_session(self.spark, self.dataset, cached=False)
        frame = self.spark.sql(sql)
        table = frame.toArrow().replace_schema_metadata({"dtypes": json.dumps(frame.dtypes)})
        self.folder.mkdir(exist_ok=True)
        feather.write_feather(table, partial := path.with_suffix(".partial"))
        partial.rename(path)


def with_ties_broken(sql: str, columns: int, direction: str) -> str:
    """The query without its last LIMIT, and with all its columns as further sort keys."""
    sql = re.sub(r"(?i)\s+LIMIT\s+\d+$", "", sql)
    outermost, nested = sql, 1
    while nested:
        outermost, nested = re.subn(r"\([^()]*\)", "", outermost)
    keys = ", ".join(f"{position} {direction}" for position in range(1, columns + 1))
    return f"{sql}\n{',' if re.search(r'(?i)ORDER BY', outermost) else 'ORDER BY'} {keys}"


def tied_stretches(ascending: list[Row], descending: list[Row]) -> Iterator[list[Row]]:
    """Cuts the rows wherever both ways of breaking ties have given the same ones so far."""
    surplus: Counter[Row] = Counter()
    start = 0
    for end, rows in enumerate(zip(ascending, descending, strict=True), 1):
        for row, count in zip(rows, (1, -1), strict=True):
            surplus[row] += count
            if surplus[row] == 0:
                del surplus[row]
        if not surplus:
            yield ascending[start:end]
            start = end
    if surplus:
        raise SystemExit("Spark gave other rows when it broke ties the other way.")


def difference_beyond_ties(actual: list[Row], stretches: Iterator[list[Row]]) -> str | None:
    """Each row must be one of those that tie for its place, and not yet used."""
    candidates: list[Row] = []
    for place, row in enumerate(actual, 1):
        candidates = candidates or next(stretches)
        twin = next((other for other in candidates if all(map(same_value, row, other))), None)
        if twin is None:
            return f"row {place} is {row}, and not one of {len(candidates)} such as {candidates[0]}"
        candidates.remove(twin)
    return None


def difference(sql: str, actual: Answer, reference: Reference) -> str | None:
    expected = reference.answer(sql)
    problem = first_difference(actual.rows, expected.rows)
    if problem is None or len(actual.rows) != len(expected.rows):
        return problem
    orders = (reference.answer(with_ties_broken(sql, len(expected.names), way)).rows for way in ("ASC", "DESC"))
    return difference_beyond_ties(actual.rows, tied_stretches(*orders))


def problems(dataset: data.Dataset, reference: Reference, workers: int, cached: bool) -> Iterator[str]:
    """No workers means the embedded engine."""
    if workers == 0:
        answers = engines.embedded_answers(dataset, cached)
    else:
        with engines.start_hearth(workers) as (_, session):
            answers = engines.session_answers(session, dataset, cached)
            for query, sql in dataset.queries.items():
                if (columns := session.sql(sql).dtypes) != reference.columns(sql):
                    yield f"{query} has the columns {columns} instead of {reference.columns(sql)}"
    for query, sql in dataset.queries.items():
        if problem := difference(sql, answers[query], reference):
            yield f"{query}: {problem}"


def check(args: argparse.Namespace) -> bool:
    agree = True
    for suite in args.suites:
        dataset = SUITES[suite](args.scale, args.data).only(args.queries)
        with contextlib.ExitStack() as stack:
            reference = Reference(dataset, args.spark_url, stack)
            for workers, engine in enumerate(["embedded", "one worker", "two workers"]):
                for source, cached in [("cached", True), ("from Parquet", False)]:
                    found = list(problems(dataset, reference, workers, cached))
                    print(
                        f"{suite}, {engine}, {source}:",
                        "\n  ".join(["", *found]) if found else f"all {len(dataset.queries)} answers are Spark's",
                        flush=True,
                    )
                    agree &= not found
    return agree
