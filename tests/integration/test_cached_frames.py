"""DataFrames whose cache must be found again, though each action analyzes them anew."""

import pytest
from pyspark.sql import functions as F
from support import bag, rows

RANDOM_FRAMES = {
    "rand in SQL": lambda spark: spark.sql("SELECT id, rand() AS a, rand() AS b FROM range(0, 40, 1, 4)"),
    "uuid below other steps": lambda spark: spark.range(40).selectExpr("id", "uuid() AS u").where("id > 3").alias("t"),
    "sample": lambda spark: spark.sql("SELECT id FROM range(400) TABLESAMPLE (50 PERCENT)"),
    "expr": lambda spark: spark.range(40).withColumn("s", F.expr("shuffle(sequence(1, 9))")),
    "subquery": lambda spark: spark.range(40).select("id", spark.sql("SELECT rand()").scalar().alias("r")),
}


@pytest.mark.parametrize("name", RANDOM_FRAMES)
def test_a_cached_random_frame_keeps_its_values(spark, name):
    frame = RANDOM_FRAMES[name](spark)
    assert rows(frame) != rows(frame)
    first = rows(frame.cache())
    assert rows(frame) == first
    assert rows(frame.where("id >= 0").union(frame).sort("id"))[::2] == first
    assert rows(spark.sql("SELECT hits > 2 FROM system.cached_tables")) == [(True,)]
    assert rows(RANDOM_FRAMES[name](spark).cache()) != first
    assert frame.unpersist().storageLevel.useMemory is False
    assert spark.table("system.cached_tables").count() == 1


def test_a_view_that_was_made_earlier_reads_the_cache(spark):
    frame = spark.sql("SELECT rand() FROM range(9)")
    frame.createOrReplaceTempView("drawn")
    assert rows(frame.cache()) == rows(spark.table("drawn"))
    assert spark.catalog.isCached("drawn")


@pytest.mark.parametrize("in_sql", [False, True])
def test_caching_an_input_later_keeps_the_cache_above_it(spark, in_sql):
    drawn = spark.sql("SELECT rand() AS a, rand() AS b FROM range(9)")
    above = spark.sql("SELECT *, rand() FROM {d}", d=drawn) if in_sql else drawn.selectExpr("*", "rand()")
    above.cache()
    first = bag(above)
    drawn.cache()
    assert bag(above) == first
    assert len({value for row in rows(above) for value in row}) == 27
