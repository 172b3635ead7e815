"""How TPC-H responds to vector width, threads and workers, and what a cache and a small query cost beside Spark's."""

import argparse
import re

from pyspark.sql import SparkSession

from bench import data, engines
from bench.report import print_table
from bench.tuning import milliseconds, total_of
from tests.harness.cluster import Cluster

SMALL_QUERY = "SELECT n_regionkey, count(*) FROM nation WHERE n_nationkey > 3 GROUP BY n_regionkey"
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def processors(dataset: data.Dataset, runs: int) -> None:
    table = [["One worker", "all queries, ms"]]
    for title, cores, ceiling in [
        ("two threads, the best vectors", 2, {}),
        ("two threads, AVX2", 2, {"HEARTH_SIMD": "avx2"}),
        ("two threads, baseline", 2, {"HEARTH_SIMD": "baseline"}),
        ("one thread, the best vectors", 1, {}),
    ]:
        with Cluster(1, cores, env=ceiling) as cluster, engines.session_on(cluster.url) as session:
            engines.load_session(session, dataset, cached=True)
            table.append([title, milliseconds(session, list(dataset.queries.values()), runs)])
    print_table(table)


def workers(dataset: data.Dataset) -> None:
    table = [["Workers", "shuffled MB", "broadcast MB"]]
    for count in [2, 4, 8]:
        with Cluster(count, 1, "2g") as cluster, engines.session_on(cluster.url) as session:
            engines.load_session(session, dataset, cached=True)
            queries = dataset.queries.values()
            moved = [sum(total_of(session, sql, what) for sql in queries) for what in ["Shuffled", "Broadcast"]]
        table.append([str(count), *(f"{size / 1e6:.1f}" for size in moved)])
    print_table(table)


def spark_cache_bytes(spark: SparkSession, table: str) -> float:
    plan = spark.sql(f"EXPLAIN COST SELECT * FROM {table}").collect()[0][0]
    size, unit = re.findall(r"InMemoryRelation .*sizeInBytes=([\d.]+) (\w+)", plan)[0]
    return float(size) * UNITS[unit]


def round_trip(session: SparkSession) -> str:
    return f"{engines.median_seconds(lambda: session.sql(SMALL_QUERY).toArrow(), runs=101) * 1000:.1f}"


def beside_spark(dataset: data.Dataset, spark_url: str | None) -> None:
    table = [["", "cache MB", "small query, ms"]]
    with engines.start_hearth() as (cluster, session):
        engines.load_session(session, dataset, cached=True)
        stored = sum(worker["cache_bytes"] for worker in cluster.status()["workers"])
        table.append(["Hearth", f"{stored / 1e6:.0f}", round_trip(session)])
    with engines.start_spark(spark_url) as spark:
        engines.load_session(spark, dataset, cached=True)
        stored = sum(spark_cache_bytes(spark, name) for name in dataset.tables)
        table.append(["Spark", f"{stored / 1e6:.0f}", round_trip(spark)])
    print_table(table)


def run(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data).only(args.queries)
    processors(dataset, args.runs)
    workers(dataset)
    beside_spark(dataset, args.spark_url)
    return True
