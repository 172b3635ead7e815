"""Reading CSV and JSON, and writing files, against DuckDB. The rows are those of TPC-H's lineitem."""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
from pyspark.sql import SparkSession

from bench import data, engines
from bench.answers import Answer, first_difference
from bench.report import print_table

# A third more than lineitem, which at scale 1 is 1 GB of CSV.
ROWS_TO_READ = "FROM lineitem UNION ALL FROM lineitem WHERE l_orderkey % 3 = 0"


class Race:
    def __init__(self, session: SparkSession, duck: duckdb.DuckDBPyConnection, folder: Path, runs: int) -> None:
        self.session, self.duck, self.folder, self.runs = session, duck, folder, runs
        self.schema = session.table("lineitem").schema
        # Needs every value of every column.
        self.summary = "SELECT count(*), " + ", ".join(f"max({name})" for name in self.schema.names)
        self.table = [["seconds", "MB", "DuckDB", "Hearth", "ratio"]]

    def time(self, title: str, path: Path, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
        duck, hearth = engines.median_seconds(theirs, self.runs), engines.median_seconds(ours, self.runs)
        self.table.append(
            [title, f"{path.stat().st_size / 1e6:.0f}", f"{duck:.2f}", f"{hearth:.2f}", f"{hearth / duck:.2f}"]
        )

    def summarise_in_duckdb(self, kind: str, path: Path) -> Answer:
        types = {field.name: field.dataType.simpleString() for field in self.schema}
        options = {"csv": f", header = true, columns = {types}", "json": f", columns = {types}", "parquet": ""}[kind]
        return Answer.from_arrow(
            self.duck.execute(f"{self.summary} FROM read_{kind}(?{options})", [str(path)]).to_arrow_table()
        )

    def summarise_in_hearth(self, kind: str, path: Path) -> Answer:
        reader = self.session.read.format(kind).schema(self.schema).options(**header_option(kind))
        reader.load(str(path)).createOrReplaceTempView("file")
        return Answer.from_arrow(self.session.sql(f"{self.summary} FROM file").toArrow())

    def copy_in_duckdb(self, query: str, kind: str, path: Path) -> None:
        self.duck.execute(f"COPY ({query}) TO ? (FORMAT {kind})", [str(path)])

    def read(self, kind: str) -> None:
        path = self.folder / f"input.{kind}"
        self.copy_in_duckdb(ROWS_TO_READ, kind, path)
        theirs = functools.partial(self.summarise_in_duckdb, kind, path)
        ours = functools.partial(self.summarise_in_hearth, kind, path)
        require_same(f"reading {kind}", ours(), theirs())
        self.time(f"read {kind}", path, theirs, ours)
        path.unlink()

    def write(self, kind: str) -> None:
        theirs, ours = self.folder / f"duckdb.{kind}", self.folder / kind
        writer = self.session.table("lineitem").write.format(kind).mode("overwrite").options(**header_option(kind))
        self.time(
            f"write {kind}",
            theirs,
            lambda: self.copy_in_duckdb("FROM lineitem", kind, theirs),
            lambda: writer.save(str(ours)),
        )
        written = Answer.from_arrow(self.session.sql(f"{self.summary} FROM lineitem").toArrow())
        require_same(f"writing {kind}", self.summarise_in_duckdb(kind, ours / f"*.{kind}"), written)
        theirs.unlink()


def header_option(kind: str) -> dict[str, bool]:
    return (
        {"header": True, "ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False} if kind == "csv" else {}
    )


def require_same(what: str, ours: Answer, theirs: Answer) -> None:
    if problem := first_difference(ours.rows, theirs.rows):
        raise RuntimeError(f"After {what}, Hearth has {problem}.")


def race(args: argparse.Namespace) -> bool:
    dataset = data.Dataset({"lineitem": data.tpch(args.scale, args.data).tables["lineitem"]}, {})
    with (
        tempfile.TemporaryDirectory(dir=args.data.resolve()) as folder,
        engines.open_duckdb() as duck,
        engines.start_hearth() as (_, session),
    ):
        engines.load_duckdb(duck, dataset, cached=True)
        engines.load_session(session, dataset, cached=True)
        contest = Race(session, duck, Path(folder), args.runs)
        for kind in ["csv", "json"]:
            if kind in args.formats:
                contest.read(kind)
        for kind in args.formats:
            contest.write(kind)
    print_table(contest.table)
    return True
