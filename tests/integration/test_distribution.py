"""What moves between workers, and what does not."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F
from support import bag, one, partition_sizes, plan, rows, write

from tests.harness.sanitizers import SANITIZED

THRESHOLD = "spark.sql.autoBroadcastJoinThreshold"


def analyze(spark, query):
    return one(spark.sql("EXPLAIN ANALYZE " + query))


def total(report, name):
    return int(re.search(rf"^{name} bytes: (\d+)$", report, re.MULTILINE)[1])


def fetched_rows(report):
    """For each stage, the rows that each of its tasks read from earlier stages."""
    stages = re.split(r"^Stage \d+:", report, flags=re.MULTILINE)[1:]
    return [[int(count) for count in re.findall(r"fetched rows=(\d+)", stage)] for stage in stages]


def test_a_filled_cache_reads_no_source_and_has_exact_statistics(spark, tmp_path):
    spark.range(0, 12_345, 1, 3).write.parquet(str(tmp_path / "t"))
    spark.read.parquet(str(tmp_path / "t")).createTempView("t")
    assert total(analyze(spark, "SELECT sum(id) FROM t"), "Source") > 0
    spark.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", 1000)
    spark.catalog.cacheTable("t")
    assert one(spark.sql("SELECT count(*) FROM t")) == 12_345
    report = analyze(spark, "SELECT sum(id) FROM t WHERE id < 10")
    assert total(report, "Source") == 0
    assert int(re.search(r"batches skipped=(\d+)", report)[1]) >= 11
    assert "sizeInBytes=96.4 KiB, rowCount=12345" in plan(spark.table("t"), "cost")


def test_both_sides_of_a_hinted_self_join_use_a_cached_view_with_a_cte(spark):
    spark.conf.set(THRESHOLD, -1)
    spark.sql(
        "CREATE TEMP VIEW v AS WITH c AS (SELECT id FROM range(0, 9, 1, 3)) SELECT a.id FROM c a JOIN c b USING (id)"
    )
    spark.sql("CACHE TABLE v")
    joined = spark.sql("SELECT /*+ BROADCAST(y) */ x.id FROM v x JOIN v y ON x.id = y.id + 7")
    text = plan(joined)
    assert (text.count("InMemoryTableScan"), text.count("BroadcastHashJoin"), "PushedFilters" in text) == (2, 1, False)
    assert bag(joined) == [(7,), (8,)]


def test_a_cache_is_one_snapshot_until_a_write_or_a_refresh(spark, db, tmp_path):
    write(tmp_path / "in/a.csv", "1\n")
    spark.sql(f"CREATE TABLE t (n INT) USING csv LOCATION '{tmp_path}/in'")
    spark.sql("CACHE TABLE t")
    spark.sql("CACHE TABLE doubled AS SELECT 2 * n AS n FROM t")

    def sums():
        return rows(spark.sql("SELECT (SELECT sum(n) FROM t), (SELECT sum(n) FROM doubled)"))

    write(tmp_path / "in/b.csv", "10\n")
    assert sums() == [(1, 2)]
    spark.sql("REFRESH TABLE t")
    assert sums() == [(11, 22)]
    spark.sql("INSERT INTO t VALUES (100)")
    assert sums() == [(111, 222)]


def test_counts_stay_exact_while_a_lazy_cache_fills_and_is_cleared(spark, cluster):
    numbers = spark.range(0, 2_000_000, 1, 8).where("id % 500000 < 100000").cache()
    assert len(numbers.take(1)) == 1
    spark.catalog.clearCache()
    numbers.cache()
    with ThreadPoolExecutor(9) as pool:
        counts = [pool.submit(numbers.count) for _ in range(8)]
        pool.submit(spark.catalog.clearCache).result()
    assert [count.result() for count in counts] == [400_000] * 8
    assert [worker["cache_bytes"] for worker in cluster.status()["workers"]] == [0, 0]


@pytest.mark.parametrize("partitions, moves_nothing", [((8, 8), True), ((8, 5), False)])
def test_caches_on_one_key_join_where_they_are(spark, partitions, moves_nothing):
    spark.conf.set(THRESHOLD, -1)
    spark.range(60_000).selectExpr("id DIV 3 AS k").repartition(partitions[0], "k").cache().createTempView("items")
    spark.range(20_000).selectExpr("int(id) AS k").repartition(partitions[1], "k").cache().createTempView("orders")
    query = "SELECT count(*), sum(n) FROM (SELECT k, count(*) AS n FROM items JOIN orders USING (k) GROUP BY k)"
    assert rows(spark.sql(query)) == [(20_000, 60_000)]
    report = analyze(spark, query)
    assert (total(report, "Shuffled") + total(report, "Broadcast") == 0) is moves_nothing


def master_peak_bytes(cluster):
    status = Path(f"/proc/{cluster.status()['master']['pid']}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024


def test_a_small_file_that_decodes_to_much_is_not_broadcast(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=2)
    spark = connect(url=cluster.url)
    table = pa.table({"k": range(100_000), "text": [f"{'x' * 5000}{n}" for n in range(100_000)]})
    pq.write_table(table, tmp_path / "wide.parquet", compression="zstd", row_group_size=10_000)
    assert (tmp_path / "wide.parquet").stat().st_size < 2 * 2**20 and table.nbytes > 500e6
    spark.read.parquet(str(tmp_path / "wide.parquet")).createTempView("wide")
    before = master_peak_bytes(cluster)
    query = "SELECT count(*), sum(length(concat(text, id % 10))) FROM range(0, 9000000, 1, 2) JOIN wide ON id = k"
    report = analyze(spark, query)
    assert "BroadcastHashJoin" not in report and "over the threshold of 10.0 MiB" in report
    assert rows(spark.sql(query)) == [(100_000, sum(5001 + len(str(n)) for n in range(100_000)))]
    assert SANITIZED or master_peak_bytes(cluster) - before < 50e6


def test_a_side_that_proves_small_is_broadcast(spark):
    spark.conf.set(THRESHOLD, "20k")
    query = """SELECT count(*) FROM range(0, 3000000, 1, 2) a
               JOIN (SELECT id + 1 AS id FROM range(0, 1000000, 1, 2) WHERE id * id % 1000003 < 100) b USING (id)"""
    assert "BroadcastHashJoin" not in plan(spark.sql(query))
    assert "BroadcastHashJoin" in analyze(spark, query)


def test_few_rows_get_few_tasks_unless_the_user_asks_for_partitions(spark):
    report = analyze(spark, "SELECT id % 10, count(*) FROM range(0, 100, 1, 4) GROUP BY 1")
    assert [len(tasks) for tasks in fetched_rows(report)] == [2, 1]
    assert len(partition_sizes(spark.range(4000).repartition(200))) == 200


@pytest.mark.parametrize("key, matched", [("if(id % 10 < 9, NULL, id)", 40_000), ("if(id % 20 < 13, 7, id)", 400_000)])
def test_null_keys_and_a_hot_key_are_spread(spark, key, matched):
    spark.conf.set(THRESHOLD, -1)
    query = f"""SELECT count(*), count(r.id), max(l.v + r.id)
                FROM (SELECT {key} AS k, id AS v FROM range(0, 400000, 1, 4)) l
                LEFT JOIN (SELECT id FROM range(0, 400000, 1, 4) WHERE id = 7 OR id % 20 >= 9) r ON l.k = r.id"""
    assert rows(spark.sql(query)) == [(400_000, matched, 799_998)]
    report = analyze(spark, query)
    assert "1 skewed bucket split" in report
    tasks = fetched_rows(report)[-2]
    assert len(tasks) == 2 and max(tasks) < 1.2 * min(tasks)


def test_a_large_sort_is_spread_by_range_and_arrives_in_order(spark):
    query = "SELECT id * 7919 % 1000003 AS n FROM range(0, 1000003, 1, 4) ORDER BY n DESC"
    assert spark.sql(query).toArrow()["n"].to_pylist() == list(range(1_000_002, -1, -1))
    tasks = fetched_rows(analyze(spark, query))[-1]
    assert len(tasks) == 2 and max(tasks) < 2 * min(tasks)


def test_sorted_keys_are_grouped_where_they_are(spark):
    spark.range(0, 900_002, 1, 2).selectExpr("if(id % 100000 = 0, NULL, id DIV 3) AS k").cache().createTempView("t")
    query = "SELECT n, count(*) FROM (SELECT count(*) AS n FROM t GROUP BY k) GROUP BY n"
    assert bag(spark.sql(query)) == [(1, 1), (2, 9), (3, 299_991), (10, 1)]
    assert 0 < total(analyze(spark, query), "Shuffled") < 1000


def test_a_selective_join_drops_rows_before_they_are_shuffled(spark):
    spark.range(0, 600_000, 1, 4).selectExpr("id * 7 % 200000 AS k", "id AS v").cache().createTempView("t")
    query = "SELECT sum(n) FROM (SELECT k, count(DISTINCT v) AS n FROM t GROUP BY k) JOIN range(0, 50, 1, 2) ON k = id"
    assert one(spark.sql(query)) == 150
    assert total(analyze(spark, query), "Shuffled") < 5000


def test_a_limit_takes_rows_in_the_order_of_their_partitions(spark):
    both = spark.range(0, 4, 1, 2).union(spark.range(10, 14, 1, 2))
    assert rows(both.limit(5)) == [(0,), (1,), (2,), (3,), (10,)]
    assert partition_sizes(both.limit(5)) == [5]


def test_ids_stay_unique_after_every_kind_of_exchange(spark):
    spark.conf.set(THRESHOLD, -1)
    left, right = spark.range(0, 200_000, 1, 5), spark.range(100_000, 300_000, 1, 3)
    for frame in [left.join(right, "id", "full"), left.union(right.distinct()), left.coalesce(3), left.sort("id")]:
        numbered = frame.select(F.monotonically_increasing_id().alias("n"))
        ((count, distinct),) = rows(numbered.agg(F.count("n"), F.count_distinct("n")))
        assert count == distinct >= 200_000


def test_a_build_side_larger_than_memory_spills(start_cluster, connect):
    spark = connect(url=start_cluster(workers=2, memory="64m").url)
    spark.conf.set(THRESHOLD, -1)
    spark.conf.set("spark.sql.shuffle.partitions", 1)
    build = "(SELECT id, repeat(string(id), 40) AS text FROM range(1000000, 2000000, 1, 4))"
    report = analyze(
        spark,
        f"SELECT id FROM range(0, 90000000, 30, 4) a JOIN {build} b USING (id) WHERE startswith(text, string(a.id))",
    )
    assert re.search(r"output rows=(\d+).*\n\n== Totals", report)[1] == "33333"
    assert total(report, "Spilled") > 0


def test_a_large_result_passes_through_the_master_a_page_at_a_time(start_cluster, connect):
    cluster = start_cluster(workers=2)
    spark = connect(url=cluster.url)

    before = master_peak_bytes(cluster)
    table = spark.range(0, 300_000, 1, 4).selectExpr("id", "repeat(string(id + 1000000), 150)").toArrow()
    assert table["id"].to_pylist() == list(range(300_000))
    assert SANITIZED or master_peak_bytes(cluster) - before < table.nbytes / 2


def test_hundreds_of_stages_in_one_query(spark):
    steps = ", ".join(f"t{n + 1} AS (SELECT DISTINCT id + 1 AS id FROM t{n} DISTRIBUTE BY id % 7)" for n in range(150))
    query = f"WITH t0 AS (SELECT id FROM range(0, 10, 1, 2)), {steps} SELECT sum(id) FROM t150"
    assert one(spark.sql(query)) == 1545
    assert len(fetched_rows(analyze(spark, query))) > 150
