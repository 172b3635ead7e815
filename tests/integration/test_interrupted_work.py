"""Each kind of work is stopped at seeded moments, by an interrupt or for want of memory, and its worker lives on."""

import random
import threading
import time

import pytest
from pyspark.errors import PySparkException
from support import one, rows

from tests.harness.cluster import process_status
from tests.harness.fleet import wait_until
from tests.harness.sanitizers import SANITIZED

STOPS = 10
ROWS = """SELECT id, id * 7919 % 25013 AS k, md5(string(id DIV 3)) AS s, id / 7 AS x, array(id, id % 5) AS list
    FROM range(0, 120000, 1, 12)"""
QUERIES = {
    "join": "SELECT count(*), max(a.s || b.s) FROM t a JOIN t b ON a.k = b.id",
    "aggregate": "SELECT max(n), max(p) FROM (SELECT size(collect_set(s)) n, median(x) p FROM t GROUP BY k)",
    "many groups": "SELECT max(n) FROM (SELECT count(*) n FROM range(0, 1500000, 1, 12) GROUP BY xxhash64(id))",
    "sort": "SELECT s, id FROM t ORDER BY s, id OFFSET 119990",
    "window": "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY k % 9 ORDER BY s) r FROM t)",
}
FORMATS = [("parquet", "snappy"), ("orc", "zstd"), ("csv", "none"), ("json", "zstd")]


@pytest.fixture
def spark(daemons):
    daemons.start_master()
    daemons.add_workers(2, "--memory", "96m", "--cores", 3)
    spark = daemons.session()
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    spark.sql(ROWS).createOrReplaceTempView("t")
    yield spark
    assert rows(spark.sql("SELECT state FROM system.workers")) == [("alive",)] * 2
    spark.catalog.clearCache()
    wait_until(lambda: one(spark.sql("SELECT max(query_memory_bytes) FROM system.workers")) < 8 << 20)


def stop_often(spark, work):
    """Returns what `work` gives, which must be the same before and after."""
    started = time.monotonic()
    expected = work()
    seconds = time.monotonic() - started
    dice, stopped = random.Random(1), 0
    for _ in range(STOPS):
        interrupt = threading.Timer(dice.random() ** 2 * seconds, spark.interruptAll)
        interrupt.start()
        try:
            assert work() == expected
        except PySparkException as error:
            assert error.getCondition() == "OPERATION_CANCELED"
            stopped += 1
        interrupt.join()
    assert stopped > 0
    assert work() == expected
    return expected


@pytest.mark.parametrize("name", QUERIES)
def test_a_query(spark, name):
    assert stop_often(spark, lambda: rows(spark.sql(QUERIES[name])))


def test_a_cache_fill(spark):
    assert stop_often(spark, lambda: spark.table("t").unpersist().cache().count()) == 120_000


@pytest.mark.parametrize(("kind", "compression"), FORMATS)
def test_writing_and_reading_files(spark, tmp_path, kind, compression):
    frame, path = spark.table("t").drop("list" if kind == "csv" else "x"), str(tmp_path / "out")
    stop_often(spark, lambda: frame.write.save(path, kind, "overwrite", compression=compression))
    read = spark.read.load(path, kind, frame.schema).selectExpr("count(*)", "sum(hash(*))")
    assert stop_often(spark, lambda: rows(read)) == rows(frame.selectExpr("count(*)", "sum(hash(*))"))


def peak_memory(spark):
    return max(process_status(pid, "VmHWM") for (pid,) in rows(spark.sql("SELECT pid FROM system.workers")))


@pytest.mark.parametrize("text", ["lpad(id, 1000000000)", "repeat(id, 1000000000)", "space(int(id) + 1000000000)"])
def test_a_string_larger_than_the_memory_is_never_built(spark, text):
    with pytest.raises(PySparkException, match="UNABLE_TO_ACQUIRE_MEMORY"):
        spark.range(1).selectExpr(f"length({text})").collect()
    assert SANITIZED or peak_memory(spark) < 200 << 20


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_writer_that_runs_out_of_memory(spark, tmp_path, kind):
    wide = spark.range(0, 50_000, 1, 1).selectExpr(*(f"xxhash64(id, {i}) AS c{i}" for i in range(900)))
    with pytest.raises(PySparkException, match="UNABLE_TO_ACQUIRE_MEMORY"):
        wide.write.save(str(tmp_path / "out"), kind)
    assert not (tmp_path / "out").exists()
    assert SANITIZED or peak_memory(spark) < 400 << 20
