"""Each kind of advice is provoked, its statement is applied, and the evidence goes."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import one, rows

from tests.harness.cluster import hearth

THRESHOLD = "spark.sql.autoBroadcastJoinThreshold"


@pytest.fixture
def cluster(start_cluster):
    """Advice comes from all that a cluster has run, so each test has its own."""
    return start_cluster(workers=2)


@pytest.fixture
def spark(connect, cluster):
    return connect(url=cluster.url)


def advice(spark):
    return spark.table("system.advice").collect()


def only_finding(spark, kind):
    findings = advice(spark)
    assert [finding.kind for finding in findings] == [kind]
    return findings[0]


def apply(spark, finding):
    for statement in finding.statement.split("; "):
        spark.sql(statement)


def measure(spark, query):
    """Runs a query, and gives its row of system.queries."""
    spark.sql(query).collect()
    return spark.sql("SELECT * FROM system.queries WHERE text = ? ORDER BY id DESC", [query]).first()


def make_table(spark, name, count, columns="id, id % 1000 AS k"):
    spark.sql(f"CREATE TABLE {name} USING parquet AS SELECT {columns} FROM range(0, {count}, 1, 4)")


def test_a_healthy_workload_gets_no_advice(spark, cluster):
    make_table(spark, "facts", 1_000_000)
    make_table(spark, "names", 1000)
    spark.sql("CACHE TABLE facts")
    for _ in range(8):
        spark.sql("SELECT k, count(*) FROM facts GROUP BY k").collect()
        spark.sql("SELECT count(*) FROM facts JOIN names ON facts.k = names.id").collect()
        spark.sql("SELECT * FROM facts ORDER BY hash(id) LIMIT 5").collect()
    assert advice(spark) == []
    assert hearth("advise", "--state-dir", cluster.state_dir).stdout == ""


def test_a_source_scanned_again_and_again(spark, cluster):
    make_table(spark, "sales", 400_000)
    query = "SELECT sum(k) FROM sales"
    for _ in range(3):
        assert advice(spark) == []
        assert measure(spark, query).source_bytes > 0
    finding = only_finding(spark, "repeated_scan")
    assert finding.statement == "CACHE TABLE default.sales" and "3 queries" in finding.evidence
    printed = hearth("advise", "--remote", cluster.url).stdout
    assert finding.evidence in printed and finding.statement in printed
    assert json.loads(hearth("advise", "--remote", cluster.url, "--format", "json").stdout) == finding.asDict()
    apply(spark, finding)
    assert measure(spark, query).source_bytes == 0
    assert advice(spark) == []


def test_names_in_a_statement_are_quoted(spark):
    make_table(spark, "sales", 400_000)
    path = one(spark.sql("DESCRIBE EXTENDED sales").where("col_name = 'Location'").select("data_type"))
    spark.read.parquet(path).createOrReplaceTempView("`a b``; c`")
    for _ in range(3):
        spark.sql("SELECT sum(k) FROM `a b``; c`").collect()
    spark.sql(only_finding(spark, "repeated_scan").statement)
    assert spark.catalog.isCached("`a b``; c`") and advice(spark) == []


def test_a_cache_that_is_never_hit(spark):
    spark.sql("CACHE LAZY TABLE idle AS SELECT xxhash64(id) AS h FROM range(500000)")
    spark.sql("CACHE TABLE busy AS SELECT xxhash64(id, 1) AS h FROM range(500000)")
    spark.table("idle").count()
    for _ in range(20):
        spark.sql("SELECT max(h) FROM busy").collect()
    apply(spark, only_finding(spark, "unused_cache"))
    assert rows(spark.sql("SELECT name FROM system.cached_tables")) == [("busy",)]
    assert advice(spark) == []


def test_a_cache_that_is_evicted(start_cluster, connect):
    spark = connect(url=start_cluster(workers=1, memory="64m").url)
    spark.sql("CACHE TABLE wide AS SELECT xxhash64(id) AS h FROM range(12000000)")
    answers = {one(spark.sql("SELECT bit_xor(h) FROM wide")) for _ in range(3)}
    apply(spark, only_finding(spark, "evicted_cache"))
    answers |= {one(spark.sql("SELECT bit_xor(h) FROM wide")) for _ in range(3)}
    assert len(answers) == 1 and one(spark.sql("SELECT memory_bytes FROM system.cached_tables")) == 0
    assert advice(spark) == []


def test_the_same_key_shuffled_repeatedly(spark):
    spark.sql(
        "CACHE TABLE visits AS SELECT pmod(hash(id), 200000) AS who, xxhash64(id) AS v FROM range(0, 600000, 1, 4)"
    )
    query = "SELECT max(n) FROM (SELECT count(DISTINCT v) AS n FROM {} GROUP BY who)"
    for _ in range(3):
        assert measure(spark, query.format("visits")).shuffled_bytes > 1e6
    finding = only_finding(spark, "repeated_shuffle")
    assert finding.statement == "CACHE TABLE visits_by_who AS SELECT * FROM visits DISTRIBUTE BY who"
    apply(spark, finding)
    assert measure(spark, query.format("visits_by_who")).shuffled_bytes == 0
    assert advice(spark) == []


def test_a_table_just_over_the_broadcast_threshold(spark):
    spark.conf.set(THRESHOLD, "1m")
    query = """SELECT max(a.v ^ b.w) FROM (SELECT id % 150000 AS k, xxhash64(id) AS v FROM range(0, 2000000, 1, 4)) a
               JOIN (SELECT id AS k, xxhash64(id, 1) AS w FROM range(0, 150000, 1, 4)) b USING (k)"""
    assert measure(spark, query).shuffled_bytes > 1e6
    apply(spark, only_finding(spark, "near_broadcast"))
    after = measure(spark, query)
    assert after.shuffled_bytes == 0 and after.broadcast_bytes > 0
    assert advice(spark) == []


def test_a_spill(start_cluster, connect):
    spark = connect(url=start_cluster(workers=1, memory="64m").url)
    query = "SELECT count(*) FROM range(5000000) a JOIN range(5000000) b ON xxhash64(a.id) = xxhash64(b.id)"
    assert measure(spark, query).spilled_bytes > 0
    command = only_finding(spark, "spill").statement
    workers, memory = re.fullmatch(
        r"hearth cluster stop && hearth cluster start --workers (\d+) --memory (\w+)", command
    ).groups()
    spark = connect(url=start_cluster(workers=int(workers), memory=memory).url)
    assert measure(spark, query).spilled_bytes == 0
    assert advice(spark) == []


def test_skew(spark):
    spark.conf.set(THRESHOLD, -1)
    spark.conf.set("spark.sql.adaptive.enabled", False)
    query = """SELECT max(l.v + r.id)
               FROM (SELECT if(id % 20 < 19, 7, id % 9000) AS k, id AS v FROM range(0, 800000, 1, 4)) l
               LEFT JOIN range(0, 9000, 1, 4) r ON l.k = r.id"""

    def skew():
        return one(spark.sql("SELECT max(skew) FROM system.stages WHERE query_id = ?", [measure(spark, query).id]))

    assert skew() > 1.8
    apply(spark, only_finding(spark, "skew"))
    assert skew() < 1.2
    assert advice(spark) == []


def test_many_tiny_files(spark, tmp_path):
    for i in range(150):
        pq.write_table(pa.table({"n": [i]}), tmp_path / f"{i}.parquet")
    spark.sql(f"CREATE TABLE crumbs USING parquet LOCATION '{tmp_path}'")
    total = one(spark.sql("SELECT sum(n) FROM crumbs"))
    finding = only_finding(spark, "small_files")
    assert "150 files" in finding.evidence
    apply(spark, finding)
    assert rows(spark.sql("SELECT sum(n), count(DISTINCT _metadata.file_name) FROM crumbs_compact")) == [(total, 1)]
    assert advice(spark) == []


def test_a_large_database_table_read_by_one_task(spark, postgres):
    postgres.sql("CREATE TABLE events AS SELECT generate_series(1, 500000) AS id")
    options = ", ".join(f"{key} '{value}'" for key, value in postgres.options(dbtable="events").items())
    spark.sql(f"CREATE TABLE events USING jdbc OPTIONS ({options})")

    def reading_tasks(table):
        run = measure(spark, f"SELECT sum(id) FROM {table}")
        return one(spark.sql("SELECT count(*) FROM system.tasks WHERE query_id = ? AND source_bytes > 0", [run.id]))

    assert reading_tasks("events") == 1
    apply(spark, only_finding(spark, "single_task_read"))
    assert reading_tasks("events_parallel") == 2
    assert advice(spark) == []
