"""Caching: its controls, which queries it serves, when it is dropped, and that it changes no answer."""

import datetime as dt
import math
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import Row
from pyspark.sql import functions as F
from support import bag, broadcasts, column, fails, one, rows, rows_served, uses_cache, write

BATCH_SIZE = "spark.sql.inMemoryColumnarStorage.batchSize"
COMPRESSED = "spark.sql.inMemoryColumnarStorage.compressed"


@pytest.fixture
def stock(spark, mysql):
    """The view `stock` over a MySQL table, so that a test can change or count rows behind the cache."""
    mysql.sql("""
        CREATE TABLE stock (sku INT PRIMARY KEY, shelf VARCHAR(8), qty INT);
        INSERT INTO stock VALUES (1,'A',10), (2,'A',20), (3,'B',30), (4,'B',NULL), (5,'C',50);
    """)
    frame = mysql.read(spark, "stock")
    frame.createOrReplaceTempView("stock")
    return frame


def total(spark, table="stock"):
    return one(spark.sql(f"SELECT sum(qty) FROM {table}"))


def test_cache_and_unpersist_set_the_storage_level(stock):
    assert (stock.is_cached, stock.storageLevel) == (False, StorageLevel.NONE)
    stock.cache()
    assert (stock.is_cached, stock.storageLevel) == (True, StorageLevel.MEMORY_AND_DISK_DESER)
    assert uses_cache(stock.select("sku"))
    stock.unpersist(blocking=True)
    assert (stock.is_cached, stock.storageLevel) == (False, StorageLevel.NONE)
    assert not uses_cache(stock.select("sku"))
    assert stock.unpersist().count() == 5  # harmless when nothing is cached


@pytest.mark.parametrize("name", ["MEMORY_ONLY", "DISK_ONLY"])
def test_persist_keeps_the_first_level_asked_for(spark, mysql, stock, name):
    level = getattr(StorageLevel, name)
    assert stock.persist(level).count() == 5
    stock.persist(StorageLevel.MEMORY_AND_DISK)
    assert stock.storageLevel == level
    mysql.sql("DELETE FROM stock")
    assert total(spark) == 110


def test_cache_table_statement_is_eager(spark, mysql, stock):
    spark.sql("CACHE TABLE stock")
    mysql.sql("UPDATE stock SET qty = 1")
    assert total(spark) == 110
    spark.sql("UNCACHE TABLE stock")
    assert total(spark) == 5


def test_cache_lazy_table_waits_for_a_query(spark, mysql, stock):
    spark.sql("CACHE LAZY TABLE stock")
    assert spark.catalog.isCached("stock")
    assert rows_served(mysql, "stock") == 0
    assert [total(spark), total(spark)] == [110, 110]
    assert rows_served(mysql, "stock") == 5


def test_cache_table_as_select_makes_a_cached_view(spark, mysql, stock):
    spark.sql("CACHE TABLE shelves AS SELECT shelf, sum(qty) AS qty FROM stock GROUP BY shelf")
    mysql.sql("DELETE FROM stock WHERE shelf = 'A'")
    assert spark.catalog.getTable("shelves").isTemporary
    assert (spark.catalog.isCached("shelves"), spark.catalog.isCached("stock")) == (True, False)
    assert bag(spark.table("shelves")) == [("A", 30), ("B", 30), ("C", 50)]
    with fails("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", AnalysisException):
        spark.sql("CACHE TABLE shelves AS SELECT 1")
    spark.sql("UNCACHE TABLE shelves")
    assert bag(spark.table("shelves")) == [("B", 30), ("C", 50)]


def test_storage_level_by_options_and_by_catalog(spark, stock):
    spark.sql("CACHE LAZY TABLE big OPTIONS ('storageLevel' = 'DISK_ONLY') AS SELECT * FROM stock WHERE qty > 15")
    spark.catalog.cacheTable("stock", StorageLevel.MEMORY_ONLY)
    assert spark.table("big").storageLevel == StorageLevel.DISK_ONLY
    assert spark.table("stock").storageLevel == StorageLevel.MEMORY_ONLY
    assert column(spark.table("big")) == [2, 3, 5]
    with pytest.raises(Exception, match="ON_THE_MOON"):
        spark.sql("CACHE TABLE odd OPTIONS ('storageLevel' 'ON_THE_MOON') AS SELECT 1")


def test_cache_commands_on_a_missing_table(spark):
    spark.sql("UNCACHE TABLE IF EXISTS nowhere")
    for statement in ["CACHE TABLE nowhere", "UNCACHE TABLE nowhere", "REFRESH TABLE nowhere"]:
        with fails("TABLE_OR_VIEW_NOT_FOUND", AnalysisException):
            spark.sql(statement)
    for call in [spark.catalog.cacheTable, spark.catalog.uncacheTable, spark.catalog.isCached]:
        with fails("TABLE_OR_VIEW_NOT_FOUND", AnalysisException):
            call("nowhere")


def test_clear_cache_drops_tables_and_frames(spark, stock):
    numbers = spark.range(7).cache()
    spark.sql("CACHE TABLE stock")
    spark.sql("CLEAR CACHE")
    assert (spark.catalog.isCached("stock"), numbers.is_cached) == (False, False)
    assert (total(spark), numbers.count()) == (110, 7)


def test_refresh_table_takes_a_new_snapshot_at_the_same_level(spark, mysql, stock):
    spark.sql("CACHE TABLE stock OPTIONS ('storageLevel' 'DISK_ONLY')")
    mysql.sql("INSERT INTO stock VALUES (6,'C',60)")
    assert total(spark) == 110
    spark.sql("REFRESH TABLE stock")
    assert total(spark) == 170
    mysql.sql("DELETE FROM stock")
    assert total(spark) == 170
    assert spark.table("stock").storageLevel == StorageLevel.DISK_ONLY


def test_aliases_ctes_subqueries_and_self_joins_use_the_cache(spark, mysql, stock):
    spark.sql("CACHE TABLE stock")
    answers = {
        "SELECT s.n FROM (SELECT sku AS n, qty FROM stock) s WHERE s.qty = 30": [(3,)],
        "WITH a AS (SELECT * FROM stock WHERE shelf = 'A') SELECT max(qty) FROM a": [(20,)],
        "SELECT l.sku, r.sku FROM stock l JOIN stock r ON l.shelf = r.shelf AND l.sku < r.sku": [(1, 2), (3, 4)],
        "SELECT sku FROM stock WHERE qty > (SELECT avg(qty) FROM stock)": [(3,), (5,)],
        "SELECT shelf FROM stock EXCEPT SELECT shelf FROM stock WHERE qty IS NULL": [("A",), ("C",)],
    }
    assert {query: bag(spark.sql(query)) for query in answers} == answers
    assert rows_served(mysql, "stock") == 5


def test_cached_views_serve_queries_and_keep_hints(spark, mysql, stock):
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    spark.sql("CREATE TEMP VIEW held AS SELECT sku, shelf FROM stock WHERE qty > 0")
    spark.sql("CREATE TEMP VIEW heavy AS WITH k AS (SELECT * FROM stock WHERE qty > 25) SELECT qty FROM k")
    spark.sql("CACHE TABLE held")
    spark.sql("CACHE TABLE heavy")
    mysql.sql("DELETE FROM stock")
    assert total(spark, "heavy") == 80
    pairs = spark.sql("SELECT /*+ BROADCAST(y) */ x.sku, y.sku FROM held x JOIN held y ON x.sku + 1 = y.sku")
    assert broadcasts(pairs)
    assert bag(pairs) == [(1, 2), (2, 3)]


def test_an_equal_frame_built_afresh_uses_the_cache(spark, tmp_path):
    path = write(tmp_path / "stock.csv", "1,10\n2,20\n3,30\n")

    def source():
        return spark.read.csv(path, "sku int, qty int")

    assert source().where("qty >= 20").cache().count() == 2
    write(tmp_path / "stock.csv", "1,99\n2,99\n3,99\n")
    derived = source().where(F.col("qty") >= 20).withColumn("twice", F.col("qty") * 2).select("sku", "twice")
    assert uses_cache(derived)
    assert bag(derived) == [(2, 40), (3, 60)]
    assert column(source().select("qty")) == [99, 99, 99]  # what it was derived from is not cached


def test_unpersisting_a_parent_keeps_a_filled_child(mysql, stock):
    stock.cache()
    child = stock.where("shelf = 'A'").select("qty").cache()
    assert column(child) == [10, 20]
    mysql.sql("UPDATE stock SET qty = 0")
    stock.unpersist(blocking=True)
    assert child.is_cached
    assert one(child.agg(F.sum("qty"))) == 30


def test_uncaching_a_table_cascades_to_what_is_built_on_it(spark, db):
    spark.range(10).write.saveAsTable("base")
    spark.sql("CACHE TABLE base")
    spark.sql("CACHE TABLE evens AS SELECT id FROM base WHERE id % 2 = 0")
    spark.sql("UNCACHE TABLE base")
    assert not spark.catalog.isCached("evens")
    assert column(spark.table("evens")) == [0, 2, 4, 6, 8]


def test_writes_reach_a_cached_table_and_its_cached_dependants(spark, db):
    spark.sql("CREATE TABLE ledger (qty INT) USING parquet")
    spark.sql("INSERT INTO ledger VALUES (1), (2)")
    spark.sql("CACHE TABLE ledger")
    spark.sql("CACHE TABLE tenfold AS SELECT qty * 10 AS qty FROM ledger")
    spark.sql("INSERT INTO ledger VALUES (4)")
    assert (total(spark, "ledger"), total(spark, "tenfold")) == (7, 70)
    spark.sql("INSERT OVERWRITE ledger VALUES (9)")
    assert (total(spark, "ledger"), total(spark, "tenfold")) == (9, 90)
    assert spark.catalog.isCached("ledger") and spark.catalog.isCached("tenfold")


def test_overwriting_a_path_refreshes_a_frame_cached_from_it(spark, tmp_path):
    path = str(tmp_path / "numbers")
    spark.range(1000).write.parquet(path)
    cached = spark.read.parquet(path).cache()
    assert cached.count() == 1000
    spark.range(10).write.mode("overwrite").parquet(path)
    assert (cached.count(), spark.read.parquet(path).count()) == (10, 10)


def test_files_added_from_outside_appear_after_refresh(spark, db, tmp_path):
    write(tmp_path / "in/a.csv", "1\n2\n")
    spark.sql(f"CREATE TABLE drops (qty INT) USING csv LOCATION '{tmp_path}/in'")
    spark.sql("CACHE TABLE large AS SELECT qty FROM drops WHERE qty > 1")
    write(tmp_path / "in/b.csv", "30\n")
    assert total(spark, "large") == 2
    spark.catalog.refreshTable("drops")
    assert total(spark, "large") == 32
    write(tmp_path / "in/c.csv", "400\n")
    spark.catalog.refreshByPath(f"{tmp_path}/in")
    assert total(spark, "large") == 432
    assert spark.catalog.isCached("large")


def test_dropping_or_replacing_a_view_releases_its_cache(spark, mysql, stock):
    spark.sql("CACHE TABLE stock")
    assert spark.catalog.dropTempView("stock") is True
    assert spark.catalog.dropTempView("stock") is False
    assert not stock.is_cached
    spark.sql("CACHE TABLE v AS SELECT 1 AS qty")
    spark.sql("CREATE OR REPLACE TEMP VIEW v AS SELECT 2 AS qty")
    assert (spark.catalog.isCached("v"), total(spark, "v")) == (False, 2)


def test_a_cached_global_view_serves_another_session(spark, connect, mysql, stock):
    stock.createOrReplaceGlobalTempView("shared_stock")
    try:
        spark.sql("CACHE TABLE global_temp.shared_stock")
        mysql.sql("DELETE FROM stock")
        other = connect()
        assert total(other, "global_temp.shared_stock") == 110
        assert not other.catalog.tableExists("stock")
    finally:
        spark.catalog.dropGlobalTempView("shared_stock")


def test_a_cache_freezes_random_values(spark):
    spark.range(0, 50, 1, 3).selectExpr("id", "rand() AS r", "uuid() AS u").createTempView("drawn")
    spark.catalog.cacheTable("drawn")
    first = bag(spark.table("drawn"))
    assert len({row[2] for row in first}) == 50
    assert bag(spark.sql("SELECT * FROM drawn WHERE id >= 25")) == first[25:]


def test_a_partly_filled_cache_gives_whole_answers_to_concurrent_queries(spark):
    numbers = spark.range(0, 60_000, 1, 6).withColumn("k", F.col("id") % 7).cache()
    assert len(numbers.take(1)) == 1
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda k: numbers.where(F.col("k") == k).count(), range(7)))
    assert counts == [8572] * 3 + [8571] * 4


def test_empty_partitions_and_empty_results_can_be_cached(spark):
    assert column(spark.range(0, 80, 1, 8).where("id IN (35, 79)").cache()) == [35, 79]
    nothing = spark.range(80).where("id * id = 2").cache()
    assert rows(nothing.agg(F.count("*"), F.max("id"))) == [(0, None)]


def test_join_of_caches_with_different_partition_counts(spark):
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    left = spark.range(300).selectExpr("id % 50 AS k", "id AS a").repartition(8, "k").cache()
    right = spark.range(40).selectExpr("id AS k", "id * 2 AS b").repartition(5, "k").cache()
    assert (left.count(), right.count()) == (300, 40)
    assert bag(left.join(right, "k").select("a", "b")) == [(a, a % 50 * 2) for a in range(300) if a % 50 < 40]


def test_filters_find_nan_infinity_and_null_in_any_batch(spark):
    spark.conf.set(BATCH_SIZE, 2)
    values = [1.0, math.nan, None, None, math.nan, math.nan, -math.inf, -0.0, math.inf, 2.0]
    frame = spark.createDataFrame(list(enumerate(values)), "id int, x double").coalesce(1).cache()
    answers = {
        "isnan(x)": [1, 4, 5],
        "x < 1.5": [0, 6, 7],
        "x = 0": [7],
        "x IS NULL": [2, 3],
        "NOT (x <=> 1)": [1, 2, 3, 4, 5, 6, 7, 8, 9],
    }
    assert {test: column(frame.where(test)) for test in answers} == answers

    # Spark 4.1.2 gives the right answers below only when told not to skip batches.
    # They are right whatever this setting says.
    spark.conf.set("spark.sql.inMemoryColumnarStorage.partitionPruning", False)
    answers = {"x = double('NaN')": [1, 4, 5], "x > 1e308": [1, 4, 5, 8], "x IN (2, double('NaN'))": [1, 4, 5, 9]}
    assert {test: column(frame.where(test)) for test in answers} == answers


def test_filters_at_batch_edges_lose_no_rows(spark):
    spark.conf.set(BATCH_SIZE, 10)
    frame = (
        spark.range(0, 100, 1, 2)
        .selectExpr(
            "id",
            "concat('k', lpad(id, 3, '0')) AS s",
            "date_add(DATE'2024-01-01', int(id)) AS d",
            "CAST(id / 4 AS DECIMAL(6,2)) AS m",
        )
        .cache()
    )
    answers = {
        "id BETWEEN 9 AND 10": [9, 10],
        "id <= 0 OR 99 <= id": [0, 99],
        "id IN (19, 20, 100)": [19, 20],
        "id > 99": [],
        "s LIKE 'k05%'": list(range(50, 60)),
        "s > 'k097'": [98, 99],
        "d = DATE'2024-02-29'": [59],
        "m > 9.74 AND m <= 10": [39, 40],
    }
    assert {test: column(frame.where(test)) for test in answers} == answers


ALL_TYPES = (
    "id int, flag boolean, i8 tinyint, i16 smallint, i32 int, i64 bigint, f32 float, f64 double, "
    "money decimal(9,2), wide decimal(38,10), s string, raw binary, d date, ts timestamp, wall timestamp_ntz, "
    "span interval day to second, xs array<int>, m map<string,double>, p struct<a:int,b:array<string>>"
)
LOW = (
    False,
    -128,
    -32768,
    -(2**31),
    -(2**63),
    -1.5,
    -1.7976931348623157e308,
    Decimal("-9999999.99"),
    Decimal("-" + "9" * 28 + "." + "9" * 10),
    "",
    b"",
    dt.date(1, 1, 1),
    dt.datetime(1969, 12, 31, 23, 59, 59, 999999),
    dt.datetime(1900, 1, 1),
    dt.timedelta(days=-3, microseconds=1),
    [],
    {},
    Row(a=None, b=None),
)
HIGH = (
    True,
    127,
    32767,
    2**31 - 1,
    2**63 - 1,
    math.inf,
    5e-324,
    Decimal("0.01"),
    Decimal("0.0000000001"),
    "缓存\0🔥" * 40,
    b"\x00\xff",
    dt.date(9999, 12, 31),
    dt.datetime(2038, 1, 19, 3, 14, 8, 1),
    dt.datetime(2024, 3, 10, 2, 30),
    dt.timedelta(hours=25),
    [1, None],
    {"k": None, "π": 3.25},
    Row(a=1, b=["x", None]),
)


@pytest.mark.parametrize("compressed, batch", [(True, 1), (True, 7), (True, 10000), (False, 7)])
def test_every_type_survives_the_cache(spark, compressed, batch):
    spark.conf.set(COMPRESSED, compressed)
    spark.conf.set(BATCH_SIZE, batch)
    nulls = (None,) * len(LOW)
    pattern = [LOW] * 9 + [nulls] * 15 + [HIGH] * 9 + [LOW, HIGH, nulls] * 5  # runs, then none
    data = [(index, *values) for index, values in enumerate(pattern)]
    frame = spark.createDataFrame(data, ALL_TYPES).coalesce(2).cache()
    assert frame.count() == 48
    assert uses_cache(frame.orderBy("id"))
    assert rows(frame.orderBy("id")) == data
