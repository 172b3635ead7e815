"""Large inputs work, and those past a limit in docs/limits.md are refused. `./run bench scaling` times the first."""

import functools
import random

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from tests.harness.large_inputs import LARGE_INPUTS

# Enough files to be listed and read in every way that more would be.
MOST_FILES = 5000


def items(text, count, separator=", "):
    return separator.join(text.format(i=i, next=i + 1) for i in range(count))


def chain(step, count, result="count(id)"):
    """WITH tables that each read the one before, as {t}."""
    tables = items("t{next} AS (" + step.replace("{t}", "t{i}") + ")", count)
    return f"WITH t0 AS (SELECT id FROM range(3)), {tables} SELECT {result} FROM t{count}"


def nested(function, depth):
    return f"{function}(" * depth + "id" + ")" * depth


@pytest.mark.parametrize("name", LARGE_INPUTS)
def test_large_input(spark, remote, tmp_path, name):
    make, size = LARGE_INPUTS[name]
    large = make(MOST_FILES if name == "small files" else size, tmp_path)
    assert large.run_in_pyspark(spark) == large.row
    assert large.run_in_command(remote) == large.row


WITHIN = {
    "or": (f"SELECT count(*) FROM range(9000) WHERE {items('id = {i} AND id % 2 = 0', 5000, ' OR ')}", 2500),
    "plus": (f"SELECT sum({items('id', 990, ' + ')}) FROM range(3)", 2970),
    "case": (f"SELECT sum(CASE id {items('WHEN {i} THEN 2', 5000, ' ')} END) FROM range(9000)", 10_000),
    "values": (f"SELECT sum(a) FROM VALUES {items('({i}, 1.5)', 20_000)} AS t(a, b)", sum(range(20_000))),
    "joins": (
        f"SELECT count(*) FROM range(9) t0 {items('JOIN range(9) t{next} ON t{i}.id = t{next}.id', 100, ' ')}",
        9,
    ),
    "deep plan": (chain("SELECT max(id) + 1 AS id FROM {t} GROUP BY id", 1600, "sum(id)"), 4803),
    "deep pipeline": (chain("SELECT id + int(rand()) AS id FROM {t}", 2400, "sum(id)"), 3),
    "tables that double": (chain("SELECT id FROM {t} UNION SELECT id + 1 FROM {t}", 60), 63),
    "deep type": (f"SELECT max(length(to_json(x))) FROM (SELECT DISTINCT {nested('array', 200)} x FROM range(3))", 401),
    "long list over a union": (
        f"SELECT count(*) FROM ({items('SELECT id FROM range({i})', 200, ' UNION ALL ')}) "
        f"WHERE id > 0 AND id IN ({items('{i}', 20_000)}) AND id < 2",
        198,
    ),
}


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits(spark, name):
    sql, expected = WITHIN[name]
    assert spark.sql(sql).first()[0] == expected


PAST = {
    "tokens": ("SELECT 1" + ",1" * 2_500_000, "more than 5000000 tokens"),
    "nesting": (f"SELECT {nested('abs', 1001)}", "nested more than 1000 levels"),
    "plan depth": (chain("SELECT id + 1 AS id FROM {t}", 3000), "5000 steps in a row"),
    "subqueries": (f"SELECT {items('(SELECT {i})', 5001)}", "5000 steps in a row"),
    "columns": (chain("SELECT *, * FROM {t}", 40, "1"), "more than 50000 columns"),
    "type depth": (f"SELECT {nested('array', 201)} FROM range(1)", "more than 200 levels"),
    "type depth by steps": (chain("SELECT array(id) AS id FROM {t}", 201), "more than 200 levels"),
    "type that doubles": (chain("SELECT struct(id AS a, id AS b) AS id FROM {t}", 40), "more than 100000 fields"),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(spark, name):
    sql, message = PAST[name]
    with pytest.raises(PySparkException, match=message):
        spark.sql(sql).collect()


def test_a_frame_that_doubles_through_a_view_is_refused(spark):
    frame = spark.range(1)
    with pytest.raises(PySparkException, match="more than 100000 steps"):
        for _ in range(20):
            frame.createOrReplaceTempView("t")
            frame = spark.table("t").union(spark.table("t"))


def test_a_frame_that_deepens_through_a_view_is_refused(spark):
    frame = spark.range(1)
    with pytest.raises(PySparkException, match="5000 steps in a row"):
        for _ in range(20):
            functools.reduce(lambda frame, _: frame.limit(5), range(300), frame).createOrReplaceTempView("t")
            frame = spark.table("t")


def test_a_chain_of_field_updates_does_not_multiply(spark):
    frame = spark.range(2).select(F.when(F.col("id") > 0, F.struct("id")).alias("s"))
    updated = functools.reduce(lambda s, i: s.withField(f"f{i}", F.lit(i)), range(40), F.col("s"))
    rows = frame.select(updated.dropFields("f0")).collect()
    assert [row[0] and tuple(row[0]) for row in rows] == [None, (1, *range(1, 40))]


def test_an_expression_that_multiplies_is_refused(spark):
    updated = F.struct("id")
    for i in range(12):
        updated = F.array(updated)[0].withField(f"f{i}", F.lit(i))
    with pytest.raises(PySparkException, match="more than 2000000 terms"):
        spark.range(1).select(updated).collect()


@pytest.mark.parametrize("kind", ["csv", "json", "orc", "parquet"])
def test_wide_files_and_long_records(spark, tmp_path, kind):
    wide = spark.sql(f"SELECT repeat('x', 20000000) AS long, {items('id + {i} AS c{i}', 2000)} FROM range(0, 1, 1, 1)")
    wide.write.save(str(tmp_path / "out"), kind)
    read = spark.read.load(str(tmp_path / "out"), kind, wide.schema)
    assert tuple(read.withColumn("long", F.length("long")).first()) == (20_000_000, *range(2000))


@pytest.mark.parametrize("seed", range(4))
def test_a_tall_stack_of_projections_gives_the_rows_of_its_steps(spark, seed):
    dice = random.Random(seed)
    formulas = ["{a}", "({a} + {b}) % 97", "if({a} > {b}, {a}, NULL)", "int(rand(7) * 50)", "coalesce({a}, {b}, 3)"]
    formulas += ["int(aggregate(array(1, 2), 0L, (sum, x) -> sum + x * {a}) % 89)"]
    frame, names = spark.range(0, 20, 1, 1).toDF("c0"), ["c0"]
    for step in range(1, 90):
        name = dice.choice([f"c{step}", *names[-2:]])
        frame = frame.withColumn(name, F.expr(dice.choice(formulas).format(a=dice.choice(names), b=dice.choice(names))))
        names += [name] * (name not in names)
        if len(names) > 3 and dice.random() < 0.1:
            frame = frame.drop(names.pop(dice.randrange(len(names))))
    merged = frame.collect()
    spark.conf.set("hearth.optimizer.enabled", False)
    assert merged == frame.collect()
