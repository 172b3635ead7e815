"""The six tuning settings, what each visibly does, and the statistics that feed the broadcast choice."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.sql import functions as F
from support import bag, broadcasts, column, data_files, describe, fails, one, partition_sizes, plan, rows, write

COMPRESSED = "spark.sql.inMemoryColumnarStorage.compressed"
BATCH_SIZE = "spark.sql.inMemoryColumnarStorage.batchSize"
MAX_BYTES = "spark.sql.files.maxPartitionBytes"
OPEN_COST = "spark.sql.files.openCostInBytes"
THRESHOLD = "spark.sql.autoBroadcastJoinThreshold"
SHUFFLE = "spark.sql.shuffle.partitions"
MIN_PARTITIONS = "spark.sql.files.minPartitionNum"
ADAPTIVE = "spark.sql.adaptive.enabled"

DEFAULTS = {
    COMPRESSED: "true",
    BATCH_SIZE: "10000",
    MAX_BYTES: "134217728b",
    OPEN_COST: "4194304b",
    THRESHOLD: "10485760b",
    SHUFFLE: "200",
}


def test_defaults(spark):
    assert {key: spark.conf.get(key) for key in DEFAULTS} == DEFAULTS
    assert [rows(spark.sql(f"SET {key}"))[0] for key in DEFAULTS] == list(DEFAULTS.items())
    assert all(spark.conf.isModifiable(key) for key in DEFAULTS)


def test_sql_and_conf_api_see_the_same_values(spark):
    answer = spark.sql(f"SET {SHUFFLE}=400")
    assert (answer.columns, rows(answer)) == (["key", "value"], [(SHUFFLE, "400")])
    assert spark.conf.get(SHUFFLE) == "400"
    spark.conf.set(COMPRESSED, False)
    assert rows(spark.sql(f"SET {COMPRESSED}")) == [(COMPRESSED, "false")]
    assert {(SHUFFLE, "400"), (COMPRESSED, "false")} <= set(rows(spark.sql("SET")))
    assert spark.conf.getAll[SHUFFLE] == "400"


def test_reset_and_unset_restore_defaults(spark):
    for key in [SHUFFLE, BATCH_SIZE, THRESHOLD, MAX_BYTES]:
        spark.conf.set(key, 17)
    spark.sql(f"RESET {SHUFFLE}")
    spark.conf.unset(BATCH_SIZE)
    assert [spark.conf.get(key) for key in [SHUFFLE, BATCH_SIZE, THRESHOLD]] == ["200", "10000", "17"]
    spark.sql("RESET")
    assert {key: spark.conf.get(key) for key in DEFAULTS} == DEFAULTS


def test_settings_belong_to_one_session(spark, connect):
    spark.conf.set(SHUFFLE, 3)
    assert (spark.conf.get(SHUFFLE), connect().conf.get(SHUFFLE)) == ("3", "200")


def test_sizes_are_read_back_as_written(spark):
    for key, value in [
        (MAX_BYTES, "128MB"),
        (MAX_BYTES, "1g"),
        (OPEN_COST, "4M"),
        (THRESHOLD, "512kb"),
        (THRESHOLD, "-1"),
    ]:
        spark.sql(f"SET {key} = {value}")
        assert spark.conf.get(key) == value


def test_bad_values_are_refused_by_name_and_change_nothing(spark):
    bad = [
        (COMPRESSED, "maybe"),
        (BATCH_SIZE, "ten"),
        (MAX_BYTES, "1.5g"),
        (OPEN_COST, "4 parsecs"),
        (THRESHOLD, "big"),
        (SHUFFLE, "0"),
        (SHUFFLE, "-4"),
        (SHUFFLE, "2.5"),
    ]
    for key, value in bad:
        with fails("INVALID_CONF_VALUE", IllegalArgumentException) as caught:
            spark.conf.set(key, value)
        assert key in str(caught.value)
    with fails("INVALID_CONF_VALUE", IllegalArgumentException):
        spark.sql(f"SET {SHUFFLE}=many")
    assert {key: spark.conf.get(key) for key in DEFAULTS} == DEFAULTS


def test_a_users_own_keys(spark):
    assert spark.conf.get("report.region", "none") == "none"
    with fails("SQL_CONF_NOT_FOUND"):
        spark.conf.get("report.region")
    spark.sql("SET report.region=north")
    assert one(spark.sql("SELECT upper('${report.region}')")) == "NORTH"


def pack(spark, max_bytes, open_cost, minimum=1):
    spark.conf.set(MAX_BYTES, max_bytes)
    spark.conf.set(OPEN_COST, open_cost)
    spark.conf.set(MIN_PARTITIONS, minimum)


def lines(count, first=0):
    """CSV lines of exactly ten bytes."""
    return "".join(f"{n:09d}\n" for n in range(first, first + count))


def test_small_files_are_packed_by_size_plus_open_cost(spark, tmp_path):
    for n in range(12):
        write(tmp_path / f"{n}.csv", lines(100, n * 100))

    def sizes(*settings):
        pack(spark, *settings)
        return partition_sizes(spark.read.schema("n int").csv(str(tmp_path)))

    assert sizes("128m", "4m") == [1200]
    assert sizes(4000, 0) == [400, 400, 400]
    assert sizes(3999, 0) == [300, 300, 300, 300]
    assert sizes(4000, 2000) == [200] * 6  # the last file into a partition pays no open cost
    assert sizes(4000, "4m") == [100] * 12
    assert sizes("128m", "4m", 3) == [400, 400, 400]


def test_the_largest_files_are_packed_first(spark, tmp_path):
    for name, count in dict(a=10, b=70, c=20, d=60, e=30).items():
        write(tmp_path / f"{name}.csv", lines(count))
    pack(spark, 1000, 0)
    assert partition_sizes(spark.read.schema("n int").csv(str(tmp_path))) == [70, 90, 30]


def test_a_large_csv_is_split_and_loses_no_line(spark, tmp_path):
    path = write(tmp_path / "big.csv", "reading_n\n" + lines(1023))  # 10 KiB
    for size, partitions in [("2k", 5), ("2KB", 5), ("2048b", 5), ("2560", 4), ("1m", 1)]:
        pack(spark, size, 0)
        frame = spark.read.schema("reading_n int").csv(path, header=True)
        assert len(partition_sizes(frame)) == partitions, size
        assert column(frame) == list(range(1023)), size


def test_json_lines_are_split_and_packed(spark, tmp_path):
    for part in range(2):
        write(tmp_path / f"{part}.json", "".join(f'{{"n":{n}}}\n' for n in range(100 + part * 300, 400 + part * 300)))
    for max_bytes, partitions in [(1005, 6), (3000, 2), (6000, 1)]:  # each file has 3000 bytes
        pack(spark, max_bytes, 0)
        frame = spark.read.json(str(tmp_path))
        assert len(partition_sizes(frame)) == partitions
        assert column(frame) == list(range(100, 700))


def test_parquet_is_split_between_row_groups_only(spark, tmp_path):
    table = pa.table({"n": pa.array(range(40_000), pa.int64())})
    plain = dict(compression="none", use_dictionary=False)
    pq.write_table(table, tmp_path / "four.parquet", row_group_size=10_000, **plain)
    pq.write_table(table, tmp_path / "one.parquet", **plain)
    pack(spark, "16k", 0)
    assert partition_sizes(spark.read.parquet(f"{tmp_path}/four.parquet")) == [10_000] * 4
    assert partition_sizes(spark.read.parquet(f"{tmp_path}/one.parquet")) == [40_000]
    pack(spark, "128m", 0)
    assert partition_sizes(spark.read.parquet(str(tmp_path))) == [80_000]
    pack(spark, "1m", "1m")
    assert partition_sizes(spark.read.parquet(str(tmp_path))) == [40_000, 40_000]


def test_shuffle_partitions_shape_aggregates_and_joins(spark):
    spark.conf.set(ADAPTIVE, False)
    spark.conf.set(THRESHOLD, -1)
    numbers = spark.range(0, 5000, 1, 4).selectExpr("id % 2500 AS k")
    for count in [1, 7]:
        spark.conf.set(SHUFFLE, count)
        grouped = partition_sizes(numbers.groupBy("k").count())
        joined = partition_sizes(numbers.join(spark.range(1000).toDF("k"), "k"))
        assert (len(grouped), sum(grouped), len(joined), sum(joined)) == (count, 2500, count, 2000)


def test_two_hundred_partitions_unless_adaptive_execution_merges_them(spark):
    def partitions():
        return partition_sizes(spark.range(0, 8000, 1, 2).selectExpr("id % 4000 AS k").distinct())

    merged = partitions()
    spark.conf.set(ADAPTIVE, False)
    assert (len(partitions()), sum(merged)) == (200, 4000)
    assert len(merged) < 200


def test_repartition_and_coalesce(spark):
    numbers = spark.range(0, 900, 1, 6)
    assert partition_sizes(numbers) == [150] * 6
    assert len(partition_sizes(numbers.repartition(9))) == 9
    assert partition_sizes(numbers.coalesce(2)) == [450, 450]
    assert "Exchange" in plan(numbers.repartition(9)) and "Exchange" not in plan(numbers.coalesce(2))
    placed = numbers.selectExpr("id % 10 AS k").repartition(4, "k").select("k", F.spark_partition_id()).distinct()
    assert column(placed) == list(range(10))  # no key is in two partitions


JOIN = "SELECT {} count(*), sum(rate) FROM trips t JOIN zones z ON t.zone = z.zone"


@pytest.fixture
def trips(spark, tmp_path):
    """Views over 300 kB of trips and 70 bytes of zones."""
    large = write(tmp_path / "trips.csv", "".join(f"{n:07d},{n % 10}\n" for n in range(30_000)))
    small = write(tmp_path / "zones.csv", "".join(f"{n},{1000 + n}\n" for n in range(10)))
    spark.read.csv(large, "id int, zone int").createTempView("trips")
    spark.read.csv(small, "zone int, rate int").createTempView("zones")


def test_the_threshold_decides_on_a_broadcast(spark, trips):
    spark.conf.set(ADAPTIVE, False)
    spark.conf.set(SHUFFLE, 4)
    for threshold, expected in [("10m", True), ("4k", True), ("8", False), ("-1", False)]:
        spark.conf.set(THRESHOLD, threshold)
        query = spark.sql(JOIN.format(""))
        assert broadcasts(query) is expected, threshold
        assert rows(query) == [(30_000, 30_135_000)]


def test_hints_override_the_threshold(spark, trips):
    for hint in ["MERGE(z)", "SHUFFLE_HASH(z)"]:
        query = spark.sql(JOIN.format(f"/*+ {hint} */"))
        assert not broadcasts(query) and "Exchange" in plan(query), hint
        assert rows(query) == [(30_000, 30_135_000)]
    spark.conf.set(THRESHOLD, -1)
    for hint in ["BROADCAST(z)", "BROADCASTJOIN(z)", "MAPJOIN(t)"]:
        query = spark.sql(JOIN.format(f"/*+ {hint} */"))
        assert broadcasts(query), hint
        assert rows(query) == [(30_000, 30_135_000)]
    left, right = spark.table("trips"), spark.table("zones")
    assert broadcasts(left.join(F.broadcast(right), "zone")) and broadcasts(left.join(right.hint("broadcast"), "zone"))


def test_a_broadcast_hint_never_costs_an_outer_join_its_rows(spark):
    few = spark.createDataFrame([(1,), (500,), (None,)], "id long")
    many = spark.range(0, 100, 1, 4).withColumn("seen", F.lit(True))
    assert bag(F.broadcast(few).join(many, "id", "left")) == [(None, None), (1, True), (500, None)]
    assert many.join(F.broadcast(few), "id", "full").count() == 102


def test_a_filled_cache_makes_a_database_table_broadcastable(spark, mysql, trips):
    spark.conf.set(THRESHOLD, "4k")
    mysql.sql("CREATE TABLE zones (zone INT, rate INT); INSERT INTO zones VALUES (3, 2), (4, 5)")
    mysql.read(spark, "zones").createOrReplaceTempView("zones")
    spark.sql("CACHE TABLE zones")
    query = spark.sql(JOIN.format(""))
    assert broadcasts(query)
    assert rows(query) == [(6000, 21_000)]


@pytest.fixture
def parts(spark, db, tmp_path):
    """The table `parts`; returns its size on disk."""
    spark.sql("CREATE TABLE parts (id INT, name STRING, made DATE) USING parquet")
    spark.sql(
        "INSERT INTO parts VALUES (3,'bolt',DATE'2024-05-01'), (9,'washer',NULL), (-2,NULL,DATE'2023-01-31'), (9,'bolt',NULL)"
    )
    return sum(path.stat().st_size for path in data_files(tmp_path / "warehouse/parts"))


def test_analyze_noscan_gives_bytes_and_a_scan_adds_rows(spark, parts):
    spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS noscan")
    assert re.match(rf"{parts} bytes\b", describe(spark, "parts")["Statistics"])
    spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS")
    assert describe(spark, "parts")["Statistics"] == f"{parts} bytes, 4 rows"


def test_analyze_for_columns(spark, parts):
    spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS FOR COLUMNS id, name, made")
    number, name, made = (describe(spark, f"parts {c}") for c in ["id", "name", "made"])
    assert [number[k] for k in ["min", "max", "num_nulls", "distinct_count"]] == ["-2", "9", "0", "3"]
    assert [name[k] for k in ["num_nulls", "distinct_count", "max_col_len"]] == ["1", "2", "6"]
    assert [made[k] for k in ["min", "max", "num_nulls"]] == ["2023-01-31", "2024-05-01", "2"]
    with fails("COLUMN_NOT_FOUND", AnalysisException):
        spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS FOR COLUMNS weight")


def test_an_insert_does_not_leave_a_stale_row_count(spark, parts):
    spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS")
    spark.sql("INSERT INTO parts VALUES (11, 'nut', NULL)")
    assert " 4 rows" not in describe(spark, "parts").get("Statistics", "")
    spark.sql("ANALYZE TABLE parts COMPUTE STATISTICS")
    assert describe(spark, "parts")["Statistics"].endswith(" bytes, 5 rows")


def test_an_analyzed_partitioned_table_is_broadcast(spark, db, trips):
    spark.conf.set(THRESHOLD, "32k")
    spark.table("zones").withColumn("half", F.col("zone") % 2).write.partitionBy("half").saveAsTable("tariff")
    spark.sql("ANALYZE TABLE tariff COMPUTE STATISTICS NOSCAN")
    query = spark.sql("SELECT half, count(*) FROM trips JOIN tariff USING (zone) GROUP BY half")
    assert broadcasts(query)
    assert bag(query) == [(0, 15_000), (1, 15_000)]
