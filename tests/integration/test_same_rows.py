"""A query returns the same rows however it is run, and they are DuckDB's."""

import random
import re
from collections import Counter

import duckdb
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException

from tests.harness.cluster import Cluster
from tests.harness.random_sql import DUCKDB_MACROS, QueryMaker, random_tables

QUERIES = 40
RUNS = 6
CHOICES = {
    "workers": [1, 3],
    "cached": [True, True, False],
    "layout": ["", "", "/*+ REPARTITION(5) */", "/*+ REPARTITION(4, id) */", "/*+ REPARTITION(3, k) */"],
    "hearth.optimizer.enabled": [True, True, False],
    "spark.sql.adaptive.enabled": [True, False],
    "spark.sql.autoBroadcastJoinThreshold": ["-1", "5k", "10m"],
    "spark.sql.files.maxPartitionBytes": ["30k", "128m"],
    "spark.sql.inMemoryColumnarStorage.batchSize": [37, 1000, 10_000],
    "spark.sql.inMemoryColumnarStorage.compressed": [True, True, False],
    "spark.sql.shuffle.partitions": [1, 7, 200],
}


def pytest_generate_tests(metafunc):
    first, _, last = metafunc.config.getoption("seeds").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


@pytest.fixture(scope="module")
def urls(one_worker_remote):
    with Cluster(workers=3) as three:
        yield {1: one_worker_remote, 3: three.url}


def configurations(rng):
    """Each choice appears in at least one."""
    columns = {key: rng.sample((choices * RUNS)[:RUNS], RUNS) for key, choices in CHOICES.items()}
    return [{key: column[run] for key, column in columns.items()} for run in range(RUNS)]


def rows_of(table, sql):
    columns = [["NaN" if value != value else value for value in column.to_pylist()] for column in table.columns]
    rows = zip(*columns, strict=True)
    return Counter(enumerate(rows) if re.search(r" LIMIT \d+$", sql) else rows)


def load(spark, paths, configuration):
    for key, value in configuration.items():
        if "." in key:
            spark.conf.set(key, value)
    for name, path in paths.items():
        spark.sql(f"CREATE TEMPORARY VIEW {name} AS SELECT {configuration['layout']} * FROM parquet.`{path}`")
        if configuration["cached"]:
            spark.catalog.cacheTable(name)


def difference(spark, sql, expected):
    try:
        actual = rows_of(spark.sql(sql).toArrow(), sql)
    except PySparkException as error:
        return str(error)[:300]
    if actual != expected:
        return f"extra: {list(actual - expected)[:3]}, missing: {list(expected - actual)[:3]}"


def test_same_rows(connect, urls, tmp_path, seed):
    rng = random.Random(seed)
    reference = duckdb.connect(config={"threads": 1})
    reference.execute(DUCKDB_MACROS)
    paths = {}
    for name, table in random_tables(rng).items():
        paths[name] = tmp_path / f"{name}.parquet"
        pq.write_table(table, paths[name], row_group_size=rng.choice([150, 3000, 100_000]))
        reference.from_arrow(table).to_table(name)
    # Its rewrites are the likeliest place for a fault of its own.
    reference.execute("SET disabled_optimizers = 'statistics_propagation,compressed_materialization'")
    maker, expected = QueryMaker(rng), {}
    while len(expected) < QUERIES:
        sql = maker.query()
        rows = rows_of(reference.execute(sql).to_arrow_table(), sql)
        if len(rows) > 1 or rng.random() < 0.25:  # Many queries find nothing, and a few of those are enough.
            expected[sql] = rows

    failures = {}
    for configuration in configurations(rng):
        spark = connect(url=urls[configuration["workers"]])
        load(spark, paths, configuration)
        for sql, rows in expected.items():
            if problem := difference(spark, sql, rows):
                failures.setdefault(sql, []).append(f"{configuration}\n  {problem}")
        spark.catalog.clearCache()
    if failures:
        reports = [f"{sql}\n  in {len(runs)} of {RUNS} runs, such as {runs[0]}" for sql, runs in failures.items()]
        pytest.fail("\n\n".join([f"The tables are in {tmp_path}.", *reports]), pytrace=False)
