"""What each of the six tuning settings does, on two one-core workers."""

import argparse
import contextlib
import re
import tempfile
from collections.abc import Iterator

from pyspark.sql import SparkSession

from bench import data, engines
from bench.report import print_table

PREFIX = "spark.sql."
SMALL_FILES = 1000


@contextlib.contextmanager
def setting(session: SparkSession, name: str, value: str) -> Iterator[None]:
    session.conf.set(PREFIX + name, value)
    yield
    session.conf.unset(PREFIX + name)


def milliseconds(session: SparkSession, queries: list[str], runs: int) -> str:
    def run_all() -> None:
        for sql in queries:
            session.sql(sql).toArrow()

    return f"{engines.median_seconds(run_all, runs) * 1000:.0f}"


def total_of(session: SparkSession, sql: str, what: str) -> int:
    """One of the totals that EXPLAIN ANALYZE ends with."""
    text = session.sql(f"EXPLAIN ANALYZE {sql}").collect()[0][0]
    return int(re.findall(rf"{what} bytes: (\d+)", text)[0])


def cache_settings(session: SparkSession, dataset: data.Dataset, runs: int) -> None:
    table = [["inMemoryColumnarStorage.", "cache MB", "fill ms", "queries ms"]]
    for name, value in [("compressed", "true"), ("compressed", "false"), ("batchSize", "1000"), ("batchSize", "50000")]:
        with setting(session, f"inMemoryColumnarStorage.{name}", value):
            session.catalog.clearCache()
            fill = engines.seconds(lambda: engines.load_session(session, dataset, cached=True))
        stored = session.sql("SELECT sum(stored_bytes) FROM system.cached_tables").collect()[0][0]
        queries = milliseconds(session, list(dataset.queries.values()), runs)
        table.append([f"{name}={value}", f"{stored / 1e6:.0f}", f"{fill * 1000:.0f}", queries])
    session.catalog.clearCache()
    print_table(table)


def file_settings(session: SparkSession, dataset: data.Dataset, runs: int) -> None:
    table = [["files.", "reading", "partitions with rows", "ms"]]
    with tempfile.TemporaryDirectory() as folder:
        session.table("orders").repartition(SMALL_FILES).write.parquet(f"{folder}/orders")
        for name, values, title, path, column in [
            ("maxPartitionBytes", ["4m", "32m", "128m"], "lineitem", dataset.tables["lineitem"], "l_comment"),
            ("openCostInBytes", ["0", "4m", "128m"], f"orders in {SMALL_FILES} files", f"{folder}/orders", "o_comment"),
        ]:
            session.read.parquet(str(path)).createOrReplaceTempView("files")
            for value in values:
                with setting(session, f"files.{name}", value):
                    partitions = session.sql("SELECT DISTINCT spark_partition_id() FROM files").count()
                    time = milliseconds(session, [f"SELECT max({column}) FROM files"], runs)
                table.append([f"{name}={value}", title, str(partitions), time])
    print_table(table)


def exchange_settings(session: SparkSession, dataset: data.Dataset, runs: int) -> None:
    engines.load_session(session, dataset, cached=True)
    queries = list(dataset.queries.values())
    table = [["", "shuffled MB", "broadcast MB", "queries ms"]]
    for name, values in [
        ("autoBroadcastJoinThreshold", ["-1", "10m", "100m"]),
        ("shuffle.partitions", ["1", "2", "2000"]),
    ]:
        for value in values:
            with setting(session, name, value):
                moved = [sum(total_of(session, sql, what) for sql in queries) for what in ["Shuffled", "Broadcast"]]
                time = milliseconds(session, queries, runs)
            table.append([f"{name}={value}", *(f"{size / 1e6:.1f}" for size in moved), time])
    print_table(table)


def placement(session: SparkSession, runs: int) -> None:
    session.sql("CACHE TABLE l AS SELECT * FROM lineitem DISTRIBUTE BY l_orderkey")
    session.sql("CACHE TABLE o AS SELECT * FROM orders DISTRIBUTE BY o_orderkey")
    table = [["lineitem joined with orders", "shuffled bytes", "broadcast bytes", "ms"]]
    for title, left, right in [("cached as read", "lineitem", "orders"), ("cached on the order key", "l", "o")]:
        sql = f"SELECT sum(l_quantity * o_totalprice) FROM {left} JOIN {right} ON l_orderkey = o_orderkey"
        moved = [str(total_of(session, sql, what)) for what in ["Shuffled", "Broadcast"]]
        table.append([title, *moved, milliseconds(session, [sql], runs)])
    print_table(table)


def race(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data).only(args.queries)
    with engines.start_hearth(workers=2) as (_, session):
        cache_settings(session, dataset, args.runs)
        file_settings(session, dataset, args.runs)
        exchange_settings(session, dataset, args.runs)
        placement(session, args.runs)
    return True
