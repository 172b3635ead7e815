"""DataFrame calls that the acceptance tests leave out."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.errors import AnalysisException, IllegalArgumentException, SparkRuntimeException
from pyspark.sql import Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T
from support import bag, column, fails, one, printed, rows


def test_literals_keep_their_values_and_types(spark):
    values = [None, True, 7, 2**40, 1.5, Decimal("-12.50"), "é", b"\x00\xff", dt.date(1969, 12, 31),
              dt.datetime(2024, 2, 29, 1, 2, 3, 4), dt.timedelta(days=-1, microseconds=5), [1, 2]]  # fmt: skip
    assert rows(spark.range(1).select(*map(F.lit, values))) == [tuple(values)]
    assert rows(spark.sql("SELECT " + ", ".join("?" * len(values)), values)) == [tuple(values)]


def test_a_declared_schema_comes_back(spark):
    schema = T.StructType.fromDDL(
        "n tinyint NOT NULL, d decimal(30,4), t timestamp_ntz, i interval day to second,"
        " `odd name` array<struct<`a.b`: float, m: map<string, binary>>>"
    )
    data = [(1, Decimal("1.2345"), dt.datetime(2020, 1, 1), dt.timedelta(1), [(0.5, {"k": b"v"})]), (2, *[None] * 4)]
    frame = spark.createDataFrame(data, schema)
    assert frame.schema == schema and rows(frame.where("n > 0")) == data
    assert T.StructType.fromDDL(schema.toDDL()) == schema
    assert spark.createDataFrame([], schema).toArrow().num_rows == 0


def test_a_large_local_frame_is_uploaded(spark):
    frame = spark.createDataFrame(pa.table({"n": range(300_000), "s": ["text"] * 300_000}))
    assert "chunked_cached_local_relation" in str(frame._plan.to_proto(spark.client))
    assert rows(frame.agg(F.sum("n"), F.count("s"))) == [(sum(range(300_000)), 300_000)]


def test_wide_rows_are_spread_over_messages(spark):
    table = spark.sql("SELECT repeat(string(id % 10), 1000000) AS s FROM range(0, 140, 1, 1)").toArrow()
    assert table.num_rows == 140 and table["s"][139].as_py() == "9" * 1_000_000


def test_a_command_runs_once(spark, db):
    spark.sql("CREATE TABLE t (n INT) USING parquet")
    insert = spark.sql("INSERT INTO t VALUES (1)")
    assert insert.collect() == [] and insert.columns == []
    assert column(spark.table("t")) == [1]
    created = spark.catalog.createTable("u", source="parquet", schema=spark.table("t").schema)
    assert created.columns == ["n"] and created.count() == 0


def test_write_to(spark, db):
    spark.range(2).withColumn("s", F.lit("a")).writeTo("t").using("parquet").create()
    spark.sql("SELECT 'b' AS s, 5L AS id").writeTo("t").append()
    assert bag(spark.table("t")) == [(0, "a"), (1, "a"), (5, "b")]
    with fails("TABLE_OR_VIEW_NOT_FOUND", AnalysisException):
        spark.range(1).writeTo("missing").replace()


def test_a_checkpoint_never_changes(spark):
    frame = spark.range(5).select(F.expr("uuid()").alias("u")).localCheckpoint()
    before = column(frame)
    spark.catalog.clearCache()
    assert column(frame) == before and len(set(before)) == 5


def test_subqueries_as_columns(spark):
    numbers, few = spark.range(6), spark.createDataFrame([(2,), (3,)], "n long")
    assert column(numbers.where(F.col("id") > few.agg(F.max("n")).scalar())) == [4, 5]
    assert column(numbers.where(F.col("id").isin(few))) == [2, 3]
    assert column(numbers.where(few.where(F.col("n") == F.col("id").outer() + 1).exists())) == [1, 2]


def test_statistics_with_missing_values(spark):
    frame = spark.createDataFrame(
        [(1.0, "a"), (None, "a"), (math.nan, None), (3.0, None), (2.0, "b")], "x double, s string"
    )
    assert frame.approxQuantile(["x"], [0.0, 1.0], 0.01) == [[1.0, 3.0]]
    assert frame.limit(0).approxQuantile("x", [0.5], 0.0) == []
    assert set(one(frame.freqItems(["s"], 0.4))) == {"a", None}
    assert column(frame.sampleBy("s", {"a": 1.0, "b": 0.0}, seed=1).select("s")) == ["a", "a"]


def test_transpose_sorts_by_the_index_and_widens(spark):
    frame = spark.createDataFrame([(1, 10, 0.5), (2, 9, None), (3, None, 1.0)], "a int, k int, b double")
    turned = frame.transpose("k")
    assert turned.dtypes == [("key", "string"), ("9", "double"), ("10", "double")]
    assert rows(turned) == [("a", 2.0, 1.0), ("b", None, 0.5)]


def test_observations_arrive_with_queries_and_writes(spark, tmp_path):
    for action in (lambda frame: frame.collect(), lambda frame: frame.write.parquet(str(tmp_path / "out"))):
        seen = Observation()
        action(spark.range(4).observe(seen, F.count("*").alias("n"), F.avg("id").alias("mean")).where("id > 2"))
        assert seen.get == {"n": 4, "mean": 1.5}


def test_show_escapes_breaks_and_html(spark):
    frame = spark.createDataFrame([("<b>\n",)], "s string")
    assert printed(frame.show) == "+-----+\n|    s|\n+-----+\n|<b>\\n|\n+-----+\n\n"
    spark.conf.set("spark.sql.repl.eagerEval.enabled", True)
    assert "<td>&lt;b&gt;\\n</td>" in frame._repr_html_()


def test_equal_plans_have_the_same_semantics(spark):
    def doubled(name, factor=2):
        return spark.range(3).select((F.col("id") * factor).alias(name))

    assert doubled("a").sameSemantics(doubled("b")) and doubled("a").semanticHash() == doubled("b").semanticHash()
    assert not doubled("a").sameSemantics(doubled("a", 3))


def test_python_functions_are_refused_by_name(spark):
    with fails("UNSUPPORTED_FEATURE", AnalysisException) as caught:
        spark.range(1).select(F.udf(lambda x: x)("id")).collect()
    assert "user_defined_function" in str(caught.value)


def test_a_long_error_still_reaches_the_client(spark):
    with fails("USER_RAISED_EXCEPTION", SparkRuntimeException) as caught:
        spark.sql("SELECT raise_error(repeat('错%', 50000))").collect()
    assert "错%错%" in str(caught.value)


def test_settings_are_checked(spark):
    with pytest.warns(UserWarning, match="spark.sql.shuffle.partitions"):
        spark.conf.set("spark.sql.shuffle.partitons", "4")
    with fails("INVALID_CONF_VALUE", IllegalArgumentException):
        spark.conf.set("spark.sql.shuffle.partitions", "0")


def test_a_used_frame_keeps_its_decimal_types(spark):
    used, unused = (spark.sql("SELECT 10.300000000000000000 * 3.000000000000000000 AS x") for _ in range(2))
    used.collect()
    spark.conf.set("spark.sql.decimalOperations.allowPrecisionLoss", False)
    assert used.select("x").dtypes == [("x", "decimal(38,34)")]
    assert unused.dtypes == [("x", "decimal(38,36)")]
