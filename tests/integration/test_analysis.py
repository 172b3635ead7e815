"""How DataFrame columns are resolved, and that large plans stay cheap to analyze."""

import functools
import time

import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import functions as F
from support import bag, fails, rows


@pytest.fixture
def staff(spark):
    data = [(1, "Ann", None, 500), (2, "Bob", 1, 300), (3, "Cat", 1, 300), (4, "Dan", 3, None)]
    return spark.createDataFrame(data, "id int, name string, boss int, pay int")


def test_filters_and_sorts_reach_dropped_columns(staff):
    names = staff.select("name", "pay").select("name").where(F.col("id") > 1).orderBy(F.desc("pay"), staff.id.desc())
    assert rows(names) == [("Cat",), ("Bob",), ("Dan",)]
    with fails("UNRESOLVED_COLUMN", AnalysisException):
        staff.select("name").alias("names").where("id > 1").collect()


def test_a_sort_adds_aggregates_to_its_input(staff):
    teams = staff.groupBy("boss").count().orderBy(F.max("id").desc())
    assert rows(teams) == [(3, 1), (1, 2), (None, 1)]
    totals = staff.groupBy("boss").agg(F.sum(staff.id).alias("id")).orderBy(staff.id)
    assert rows(totals) == [(None, 1), (3, 4), (1, 5)]


def test_a_column_belongs_to_its_dataframe(spark, staff):
    bosses = staff.where("pay = 500").select("id", F.upper("name").alias("name"))
    joined = staff.join(bosses, staff.boss == bosses.id)
    assert bag(joined.select(staff["name"], bosses["name"])) == [("Bob", "ANN"), ("Cat", "ANN")]
    assert joined.select(bosses["*"]).columns == ["id", "name"]
    with fails("AMBIGUOUS_COLUMN_REFERENCE", AnalysisException):
        staff.join(staff, staff.id == staff.boss).collect()
    with fails("CANNOT_RESOLVE_DATAFRAME_COLUMN", AnalysisException):
        staff.select(spark.range(1).id).collect()


def test_both_keys_of_a_join_by_name_stay_apart(spark, staff):
    chosen = spark.range(2, 4)
    joined = staff.join(chosen, "id", "left").withColumn("one", F.lit(1))
    assert bag(joined.select(staff.id, chosen.id)) == [(1, None), (2, 2), (3, 3), (4, None)]


def test_a_random_key_is_drawn_once(spark):
    groups = spark.range(100).groupBy((F.rand(1) < 2).alias("always")).count()
    assert rows(groups) == [(True, 100)]


def test_union_by_name_matches_nested_fields(spark):
    first = spark.sql("SELECT 1 AS n, named_struct('a', 1, 'b', 2) AS p")
    second = spark.sql("SELECT named_struct('c', 5, 'a', 3L) AS p, 2 AS n")
    both = first.unionByName(second, allowMissingColumns=True)
    assert both.dtypes == [("n", "int"), ("p", "struct<a:bigint,b:int,c:int>")]
    assert bag(both.select("n", "p.*")) == [(1, 1, 2, None), (2, 3, None, 5)]


def test_sampling_with_replacement_repeats_rows(spark):
    sample = spark.range(1000).sample(True, 2.0, 5)
    assert 1800 < sample.count() < 2200
    assert 800 < sample.distinct().count() < 930


def chained_columns(spark):
    steps = range(1, 300)
    return functools.reduce(
        lambda df, i: df.withColumn(f"c{i}", F.col(f"c{i - 1}") + 1), steps, spark.range(1).toDF("c0")
    )


def wide_groups(spark):
    names = ", ".join(f"c{i}" for i in range(2000))
    values = ", ".join(f"id + {i} AS c{i}" for i in range(2000))
    return spark.sql(f"SELECT {names} FROM (SELECT {values} FROM range(1)) GROUP BY {names}")


def long_union(spark):
    return spark.sql(" UNION ALL ".join(f"SELECT {i} AS n" for i in range(1000)))


def doubling_aliases(spark):
    return spark.sql("SELECT 0D AS c0, " + ", ".join(f"c{i} + c{i} AS c{i + 1}" for i in range(100)))


@pytest.mark.parametrize(
    ("build", "width"), [(chained_columns, 300), (wide_groups, 2000), (long_union, 1), (doubling_aliases, 101)]
)
def test_large_plans_are_analyzed_quickly(spark, build, width):
    start = time.monotonic()
    assert len(build(spark).columns) == width
    assert time.monotonic() - start < 20


def test_rows_know_their_file(spark, tmp_path):
    for name, text in [("a.csv", "1\n2\n"), ("b.csv", "3\n")]:
        (tmp_path / name).write_text(text)
    files = spark.read.schema("n int").csv(str(tmp_path))
    chosen = files.select("n").where("_metadata.file_name = 'b.csv'").withColumn("file", F.input_file_name())
    assert rows(chosen) == [(3, (tmp_path / "b.csv").as_uri())]
    assert bag(files.alias("f").groupBy("f._metadata.file_name").count()) == [("a.csv", 2), ("b.csv", 1)]
    assert rows(spark.range(1).select(F.input_file_name())) == [("",)]
