"""Inputs that are large in one way each, as SQL and as DataFrames. Each yields one row, which is known beforehand."""

import functools
import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tests.harness.cluster import hearth

FILES_PER_FOLDER = 1000


@dataclass(frozen=True)
class LargeInput:
    sql: str
    frame: Callable[[SparkSession], DataFrame]
    row: list[int]

    def run_in_pyspark(self, spark: SparkSession) -> list[int]:
        # PySpark recurses through a plan to send it.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
        [row] = self.frame(spark).collect()
        return list(row)

    def run_in_command(self, url: str) -> list[int]:
        _, row = hearth("sql", "--remote", url, "--format=csv", input=self.sql, timeout=600).stdout.splitlines()
        return [int(value) for value in row.split(",")]


def in_list(size: int, _: Path) -> LargeInput:
    values = [i * 31 for i in range(size)]
    return LargeInput(
        f"SELECT sum(id) FROM range({size}) WHERE id IN ({', '.join(map(str, values))})",
        lambda spark: spark.range(size).where(F.col("id").isin(values)).agg(F.sum("id")),
        [sum(range(0, size, 31))],
    )


def union_all(size: int, _: Path) -> LargeInput:
    starts = range(0, size * 10, 10)
    return LargeInput(
        "SELECT sum(id) FROM (" + " UNION ALL ".join(f"SELECT id FROM range({i}, {i + 10})" for i in starts) + ")",
        lambda spark: functools.reduce(DataFrame.union, [spark.range(i, i + 10) for i in starts]).agg(F.sum("id")),
        [sum(range(size * 10))],
    )


def columns(size: int, folder: Path) -> LargeInput:
    path, names = folder / "wide.parquet", [f"c{i}" for i in range(size)]
    pq.write_table(pa.table({name: range(i, i + 100) for i, name in enumerate(names)}), path)
    sums = ", ".join(f"sum({name})" for name in names)
    return LargeInput(
        f"SELECT {sums} FROM (SELECT DISTINCT * FROM parquet.`{path}`)",
        lambda spark: spark.read.parquet(str(path)).distinct().agg(*map(F.sum, names)),
        [sum(range(i, i + 100)) for i in range(size)],
    )


def _steps(size: int, frame: Callable[[DataFrame, int], DataFrame], items: str, row: list[int]) -> LargeInput:
    steps = ", ".join(f"t{i + 1} AS (SELECT {items.format(i=i, next=i + 1)} FROM t{i})" for i in range(size))
    return LargeInput(
        f"WITH t0 AS (SELECT id AS c0 FROM range(1)), {steps} SELECT * FROM t{size}",
        lambda spark: functools.reduce(frame, range(size), spark.range(1).toDF("c0")),
        row,
    )


def added_columns(size: int, _: Path) -> LargeInput:
    def step(frame: DataFrame, i: int) -> DataFrame:
        return frame.withColumn(f"c{i + 1}", F.col(f"c{i}") + 1)

    return _steps(size, step, "*, c{i} + 1 AS c{next}", list(range(size + 1)))


def replaced_column(size: int, _: Path) -> LargeInput:
    """Written out as one expression, it would double at each step."""

    def step(frame: DataFrame, _: int) -> DataFrame:
        return frame.withColumn("c0", F.greatest("c0", F.col("c0") + 1))

    return _steps(size, step, "greatest(c0, c0 + 1) AS c0", [size])


def small_files(size: int, folder: Path) -> LargeInput:
    content = io.BytesIO()
    pq.write_table(pa.table({"n": [1, 2]}), content)
    for i in range(size):
        path = folder / f"part={i // FILES_PER_FOLDER}" / f"{i}.parquet"
        if i % FILES_PER_FOLDER == 0:
            path.parent.mkdir()
            path.write_bytes(content.getvalue())
            first = path
        else:
            path.hardlink_to(first)
    return LargeInput(
        f"SELECT sum(n), max(part) FROM parquet.`{folder}`",
        lambda spark: spark.read.parquet(str(folder)).agg(F.sum("n"), F.max("part")),
        [3 * size, (size - 1) // FILES_PER_FOLDER],
    )


# Each takes its size and an empty folder.
LARGE_INPUTS: dict[str, tuple[Callable[[int, Path], LargeInput], int]] = {
    "values in IN": (in_list, 100_000),
    "inputs of UNION ALL": (union_all, 1000),
    "columns": (columns, 2000),
    "withColumn calls that replace": (replaced_column, 500),
    "withColumn calls that add": (added_columns, 500),
    "small files": (small_files, 100_000),
}
