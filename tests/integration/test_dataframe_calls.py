"""Metadata, splits, partition ids, as-of joins and the forms of writing a table."""

import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T
from support import bag, column, fails, rows


def test_metadata_follows_a_column_until_it_is_computed_with(spark):
    schema = T.StructType([T.StructField("a", T.LongType(), metadata={"unit": "m"}), T.StructField("b", T.LongType())])
    frame = spark.createDataFrame([(1, 2)], schema)
    assert frame.where("a > 0").schema == schema
    frame.withMetadata("b", {"tags": [1]}).createTempView("v")
    later = spark.sql("SELECT a AS renamed, b, a + 1 AS computed FROM v GROUP BY a, b")
    assert [field.metadata for field in later.union(later).schema] == [{"unit": "m"}, {"tags": [1]}, {}]
    assert rows(later) == [(1, 2, 2)]


def test_the_parts_of_a_random_split_hold_each_row_once(spark):
    frame = spark.range(0, 200_000, 1, 4).groupBy((F.col("id") * 7919 % 100_003).alias("key")).count().select("key")
    keys = [key for part in frame.randomSplit([0.7, 0.3], seed=1) for key in part.toArrow()["key"].to_pylist()]
    assert sorted(keys) == list(range(100_003))


def test_a_seed_gives_sparks_sample(spark):
    numbers = spark.range(0, 1000, 1, 3)
    assert column(numbers.sample(True, 0.01, 3)) == [131, 186, 347, 416, 633, 799, 873, 941]
    assert sum(column(numbers.sample(True, 0.9, 3))) == 441990
    assert numbers.sample(True, 900.0, 3).count() == pytest.approx(900_000, rel=0.01)


def test_a_metric_may_be_nested(spark):
    seen = Observation()
    metrics = F.collect_list(F.struct("id")).alias("rows"), F.create_map(F.lit("k"), F.max("id")).alias("map")
    spark.range(1).observe(seen, *metrics).collect()
    assert seen.get == {"rows": [(0,)], "map": {"k": 0}}


def test_rows_go_to_the_partition_that_they_name(spark):
    frame = spark.createDataFrame([(0,), (4,), (-1,), (None,)], "n int").repartitionById(3, "n")
    assert set(rows(frame.select("n", F.spark_partition_id()))) == {(0, 0), (4, 1), (-1, 2), (None, 0)}


def test_a_frame_keeps_its_columns_through_calls_that_change_nothing(spark):
    frame = spark.range(2).withColumn("at", F.timestamp_seconds("id"))
    passed_on = frame.withWatermark("at", "1 minute").observe(Observation(), F.count("*"))
    assert column(passed_on.select(frame.id)) == [0, 1]


def test_a_column_of_the_outer_frame_is_not_the_inner_one_of_that_name(spark):
    outer, inner = spark.range(4), spark.range(2, 9)
    assert bag(outer.where(inner.where(inner.id == outer.id.outer()).exists())) == [(2,), (3,)]


@pytest.mark.parametrize(
    ("options", "matches"),
    [
        ({}, [None, 5, 5]),
        ({"allowExactMatches": False}, [None, 2, 5]),
        ({"direction": "forward"}, [2, 5, 12]),
        ({"direction": "nearest"}, [2, 5, 12]),
        ({"tolerance": 2}, [None, 5, None]),
    ],
)
def test_an_as_of_join_finds_the_nearest_row_of_its_key(spark, options, matches):
    left = spark.createDataFrame([("k", 1), ("k", 5), ("k", 10)], "key string, a int")
    right = spark.createDataFrame([("k", 2), ("k", 5), ("other", 10), ("k", 12)], "key string, b int")
    if "tolerance" in options:
        options = {"tolerance": F.lit(options["tolerance"])}
    joined = left._joinAsOf(right, "a", "b", on="key", how="left", **options)
    assert [row.b for row in joined.orderBy("a").collect()] == matches


def test_a_table_is_overwritten_in_part(spark, db):
    def frame(*data):
        return spark.createDataFrame(data, "n long, day string")

    frame((1, "mon"), (2, "tue"), (None, "wed")).writeTo("t").using("parquet").partitionedBy("day").create()
    frame((3, "tue")).writeTo("t").overwritePartitions()
    assert set(rows(spark.table("t"))) == {(1, "mon"), (3, "tue"), (None, "wed")}
    frame((5, "wed")).write.option("partitionOverwriteMode", "dynamic").insertInto("t", overwrite=True)
    with fails("UNSUPPORTED_FEATURE", AnalysisException):
        frame((4, "thu")).writeTo("t").overwrite(F.col("n") < 2)
    assert bag(spark.table("t")) == [(1, "mon"), (3, "tue"), (5, "wed")]
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    frame((6, "fri")).writeTo("t").overwrite(F.lit(True))
    assert rows(spark.table("t")) == [(6, "fri")]


def test_an_insert_keeps_to_the_options_of_its_table(spark, db):
    spark.sql("CREATE TABLE t (a STRING, b STRING) USING csv OPTIONS (sep '|')")
    spark.sql("SELECT 'x' AS a, 'y' AS b").write.options(header=True, sep=";").insertInto("t")
    with fails("UNSUPPORTED_FEATURE.TABLE_OPERATION", AnalysisException):
        spark.sql("INSERT INTO t WITH ('SEP' = ';') VALUES ('x', 'y')")
    assert rows(spark.table("t")) == [("x", "y")]


def test_each_bucket_is_a_sorted_file(spark, db):
    spark.range(0, 90, 1, 5).selectExpr("id % 30 AS k", "-id AS v").write.bucketBy(3, "k").sortBy("v").saveAsTable("t")
    files = [rows(spark.read.parquet(file)) for file in spark.table("t").where("k > 3").inputFiles()]
    assert len(files) == 3 and sum(len({k for k, _ in file}) for file in files) == 30
    assert all(file == sorted(file, key=lambda row: row[1]) for file in files)


def test_date_arithmetic_is_named_as_spark_names_it(spark):
    frame = spark.sql("SELECT d + 1, 1 + d, d - INTERVAL 1 MONTH, d - d FROM VALUES (DATE '2024-02-29') AS t(d)")
    assert frame.columns == ["date_add(d, 1)", "date_add(d, 1)", "d - INTERVAL '1' MONTH", "(d - d)"]
