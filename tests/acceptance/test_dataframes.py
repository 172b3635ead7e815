"""Everyday analyst jobs on a small shop's data, through the DataFrame API and SQL."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import AnalysisException, ArithmeticException, NumberFormatException, ParseException
from pyspark.sql import Row, Window
from pyspark.sql import functions as F
from support import bag, column, fails, one, printed, rows


@pytest.fixture
def customers(spark):
    data = [(1, "Ana", "north", None), (2, "Bo", "north", 1), (3, "Cy", "south", 1), (4, "Di", None, 3)]
    return spark.createDataFrame(data, "cid int, name string, region string, referrer int")


@pytest.fixture
def orders(spark):
    data = [
        (101, 1, dt.date(2024, 1, 5), "tea", 30),
        (102, 1, dt.date(2024, 1, 20), "cake", 50),
        (103, 2, dt.date(2024, 1, 21), "tea", 20),
        (104, 1, dt.date(2024, 2, 2), "tea", 50),
        (105, 3, dt.date(2024, 2, 14), "cake", 80),
        (106, 3, dt.date(2024, 3, 1), "jam", None),
        (107, None, dt.date(2024, 3, 3), "tea", 10),
        (108, 9, dt.date(2024, 3, 30), "jam", 40),
    ]
    return spark.createDataFrame(data, "oid int, cid int, day date, item string, amount int")


def test_revenue_by_region_and_month(orders, customers):
    report = (
        orders.join(customers, "cid")
        .groupBy("region", F.date_format("day", "yyyy-MM").alias("month"))
        .agg(F.sum("amount"), F.count("*"), F.countDistinct("cid"), F.round(F.avg("amount"), 1))
        .orderBy(F.desc_nulls_last("sum(amount)"))
    )
    assert report.columns == [
        "region",
        "month",
        "sum(amount)",
        "count(1)",
        "count(DISTINCT cid)",
        "round(avg(amount), 1)",
    ]
    assert rows(report) == [
        ("north", "2024-01", 100, 3, 2, 33.3),
        ("south", "2024-02", 80, 1, 1, 80.0),
        ("north", "2024-02", 50, 1, 1, 50.0),
        ("south", "2024-03", None, 1, 1, None),
    ]


@pytest.mark.parametrize("threshold", ["10m", "-1"])
def test_every_kind_of_join(spark, orders, customers, threshold):
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", threshold)
    late = orders.where("oid >= 105").select("cid", "oid")
    both = [(3, 105, "Cy"), (3, 106, "Cy")]
    no_customer = [(None, 107, None), (9, 108, None)]
    no_order = [(1, None, "Ana"), (2, None, "Bo"), (4, None, "Di")]
    expected = {
        "inner": both,
        "left": both + no_customer,
        "right": both + no_order,
        "full": both + no_customer + no_order,
        "semi": [(3, 105), (3, 106)],
        "anti": [(None, 107), (9, 108)],
    }
    for how, wanted in expected.items():
        assert sorted(rows(late.join(customers.select("cid", "name"), "cid", how)), key=str) == sorted(
            wanted, key=str
        ), how


def test_self_joins_follow_referrals(customers):
    joined = customers.alias("c").join(customers.alias("r"), F.col("c.referrer") == F.col("r.cid"), "left")
    assert bag(joined.select("c.name", "r.name")) == [("Ana", None), ("Bo", "Ana"), ("Cy", "Ana"), ("Di", "Cy")]
    brought = customers.groupBy("referrer").count()
    ranked = customers.join(brought, customers.cid == brought.referrer).select(customers.name, brought["count"])
    assert bag(ranked) == [("Ana", 2), ("Cy", 1)]


def test_range_null_safe_and_cross_joins(spark, orders, customers):
    bands = spark.createDataFrame([("low", 0, 30), ("high", 30, 999)], ["band", "lo", "hi"])
    banded = orders.join(bands, (orders.amount >= bands.lo) & (orders.amount < bands.hi), "left")
    assert bag(banded.groupBy("band").count()) == [(None, 1), ("high", 5), ("low", 2)]
    reps = spark.createDataFrame([(None, "HQ"), ("south", "Sam")], "region string, rep string")
    served = customers.join(reps, customers.region.eqNullSafe(reps.region)).drop(reps.region)
    assert bag(served.select("name", "region", "rep")) == [("Cy", "south", "Sam"), ("Di", None, "HQ")]
    assert customers.crossJoin(bands).count() == 8


def test_ranking_within_groups(orders):
    by_amount = Window.partitionBy("cid").orderBy(F.desc("amount"))
    ranked = orders.where("cid IN (1, 3)").select(
        "oid",
        F.rank().over(by_amount),
        F.dense_rank().over(by_amount),
        F.row_number().over(by_amount.orderBy(F.desc("amount"), "oid")),
    )
    assert bag(ranked) == [(101, 3, 2, 3), (102, 1, 1, 1), (104, 1, 1, 2), (105, 1, 1, 1), (106, 2, 2, 2)]


def test_running_totals_gaps_and_moving_windows(orders):
    by_day = Window.partitionBy("item").orderBy("day")
    last_14_days = Window.partitionBy("item").orderBy(F.unix_date("day")).rangeBetween(-14, 0)
    tea = (
        orders.select(
            "oid",
            "item",
            F.sum("amount").over(by_day),
            F.datediff("day", F.lag("day").over(by_day)),
            F.avg("amount").over(by_day.rowsBetween(-1, 0)),
            F.sum("amount").over(last_14_days),
        )
        .where("item = 'tea'")
        .drop("item")
    )
    assert bag(tea) == [
        (101, 30, None, 30.0, 30),
        (103, 50, 16, 25.0, 20),
        (104, 100, 12, 35.0, 70),
        (107, 110, 30, 30.0, 10),
    ]


def test_clicks_become_visits(spark):
    times = ["09:00:00", "09:10:00", "09:40:00", "11:00:00", "11:00:30"]
    clicks = spark.createDataFrame([("u", f"05/03/2024 {t}") for t in times], ["user", "raw"])
    order = Window.partitionBy("user").orderBy("ts")
    clicks = clicks.withColumn("ts", F.to_timestamp("raw", "dd/MM/yyyy HH:mm:ss"))
    gap = F.unix_timestamp("ts") - F.unix_timestamp(F.lag("ts").over(order))
    visits = clicks.withColumn("new", F.when(gap <= 1800, 0).otherwise(1)).withColumn("visit", F.sum("new").over(order))
    assert bag(visits.groupBy("visit").agg(F.min("ts"), F.count("*"))) == [
        (1, dt.datetime(2024, 3, 5, 9), 3),
        (2, dt.datetime(2024, 3, 5, 11), 2),
    ]
    hourly = clicks.groupBy(F.window("ts", "1 hour")).count()
    assert bag(hourly.select(F.hour("window.end"), "count")) == [(10, 3), (12, 2)]


def test_pivot_and_back(orders):
    wide = orders.groupBy(F.month("day").alias("m")).pivot("item").sum("amount")
    assert wide.columns == ["m", "cake", "jam", "tea"]
    assert bag(wide) == [(1, 50, None, 50), (2, 80, None, 50), (3, None, 40, 10)]
    long = wide.where("m = 3").unpivot("m", ["cake", "jam"], "item", "total")
    assert bag(long) == [(3, "cake", None), (3, "jam", 40)]


def test_subtotals_tell_null_groups_from_totals(customers):
    assert bag(customers.rollup("region").agg(F.grouping("region"), F.count("*"))) == [
        (None, 0, 1),
        (None, 1, 4),
        ("north", 0, 2),
        ("south", 0, 1),
    ]
    cube = customers.cube("region", "referrer").agg(F.grouping_id().alias("level"))
    assert bag(cube.groupBy("level").count()) == [(0, 4), (1, 3), (2, 3), (3, 1)]


def test_word_count(spark):
    lines = spark.createDataFrame([("The cache, the CACHE!",), ("a cold  cache",), (None,)], "line string")
    words = lines.select(F.explode(F.split(F.lower(F.regexp_replace("line", r"[^\w\s]", "")), r"\s+")).alias("w"))
    assert rows(words.groupBy("w").count().orderBy(F.desc("count"), "w").limit(3)) == [
        ("cache", 3),
        ("the", 2),
        ("a", 1),
    ]


def test_json_payloads_are_flattened(spark):
    raw = spark.createDataFrame(
        [(1, '{"lines":[{"sku":"a","qty":2},{"sku":"b","qty":1}],"meta":{"via":"web"}}'), (2, '{"lines":[]}')],
        "id int, body string",
    )
    parsed = raw.select(
        "id", F.from_json("body", "lines array<struct<sku:string,qty:int>>, meta map<string,string>").alias("j")
    )
    flat = parsed.select("id", F.col("j.meta")["via"].alias("via"), F.posexplode_outer("j.lines"))
    assert bag(flat.select("id", "via", "pos", "col.*")) == [
        (1, "web", 0, "a", 2),
        (1, "web", 1, "b", 1),
        (2, None, None, None, None),
    ]
    edited = flat.where("pos = 1").select(F.col("col").withField("gift", F.lit(True)).dropFields("qty").alias("c"))
    assert one(edited.select(F.to_json("c"))) == '{"sku":"b","gift":true}'


def test_baskets_as_arrays(orders):
    baskets = (
        orders.where("cid <= 2")
        .groupBy("cid")
        .agg(F.sort_array(F.collect_set("item")).alias("items"), F.sort_array(F.collect_list("amount")).alias("paid"))
    )
    assert bag(
        baskets.select(
            "cid",
            F.array_join("items", "+"),
            F.array_contains("items", "cake"),
            F.transform("paid", lambda x: x * 2),
            F.size(F.filter("paid", lambda x: x > 25)),
            F.aggregate("paid", F.lit(0), lambda a, x: a + x),
        )
    ) == [(1, "cake+tea", True, [60, 100, 100], 3, 130), (2, "tea", False, [40], 0, 20)]


def test_cleaning_missing_values(spark):
    data = [(1, "n/a", 1.5), (2, None, float("nan")), (3, "ok", None), (None, None, None)]
    frame = spark.createDataFrame(data, "id int, state string, x double")
    assert [frame.na.drop(**how).count() for how in [{}, {"how": "all"}, {"thresh": 2}, {"subset": "state"}]] == [
        1,
        3,
        2,
        2,
    ]
    assert bag(frame.na.replace("n/a", None).na.fill({"state": "?", "x": 0.0}).na.fill(-1)) == [
        (-1, "?", 0.0),
        (1, "?", 1.5),
        (2, "?", 0.0),
        (3, "ok", 0.0),
    ]


def test_describe_and_summary(spark):
    frame = spark.createDataFrame([(2, "b"), (4, "a"), (6, None), (None, "c")], "n int, s string")
    assert rows(frame.describe("n")) == [("count", "3"), ("mean", "4.0"), ("stddev", "2.0"), ("min", "2"), ("max", "6")]
    assert rows(frame.select("n").summary("50%", "max")) == [("50%", "4"), ("max", "6")]
    assert rows(frame.summary("count", "min")) == [("count", "3", "3"), ("min", "2", "a")]


def test_statistics(spark, orders):
    line = spark.range(1, 101).selectExpr("id AS x", "10 - 3 * id AS y")
    assert (line.stat.corr("x", "y"), line.stat.cov("x", "y")) == pytest.approx((-1.0, -2525.0))
    assert line.approxQuantile("x", [0.0, 0.5, 1.0], 0.0) == [1.0, 50.0, 100.0]
    assert rows(
        orders.agg(F.median("amount"), F.mode("item"), F.max_by("oid", "amount"), F.count_if(F.col("amount") > 30))
    ) == [(40.0, "tea", 105, 4)]
    table = orders.where("cid IN (1, 2)").stat.crosstab("cid", "item")
    assert bag(table.select("cid_item", "cake", "tea")) == [("1", 1, 2), ("2", 0, 1)]


def test_comparing_two_snapshots(spark):
    old = spark.createDataFrame([(1, "a"), (1, "a"), (2, None), (3, "c")], "id int, v string")
    new = spark.createDataFrame([(1, "a"), (2, None), (3, "x")], "id int, v string")
    assert bag(old.subtract(new)) == [(3, "c")]
    assert bag(old.exceptAll(new)) == [(1, "a"), (3, "c")]
    assert bag(old.intersect(new)) == [(1, "a"), (2, None)]
    assert column(old.union(new).dropDuplicates(["id"])) == [1, 2, 3]
    wider = new.where("id = 3").select(F.lit(True).alias("seen"), "id")
    assert bag(old.where("id = 3").unionByName(wider, allowMissingColumns=True)) == [(3, None, True), (3, "c", None)]


def test_money_stays_exact(spark):
    bill = spark.createDataFrame([(Decimal("19.99"), 3), (Decimal("0.05"), 1)], "price decimal(8,2), qty int")
    net = F.sum(F.col("price") * F.col("qty"))
    totals = bill.agg(net.alias("net"), F.avg("price").alias("mean"), F.round(net / 4, 2).alias("share"))
    assert totals.dtypes[:2] == [("net", "decimal(29,2)"), ("mean", "decimal(12,6)")]
    assert rows(totals) == [(Decimal("60.02"), Decimal("10.020000"), Decimal("15.01"))]


def test_filling_a_calendar(spark, orders):
    days = spark.sql("SELECT explode(sequence(DATE'2024-02-28', DATE'2024-03-03')) AS day")
    filled = days.join(orders, "day", "left").groupBy("day").agg(F.count("oid").alias("n"))
    labelled = filled.orderBy("day").select(F.date_format("day", "EEE d MMM"), F.dayofmonth(F.last_day("day")), "n")
    assert rows(labelled) == [
        ("Wed 28 Feb", 29, 0),
        ("Thu 29 Feb", 29, 0),
        ("Fri 1 Mar", 31, 1),
        ("Sat 2 Mar", 31, 0),
        ("Sun 3 Mar", 31, 1),
    ]


def test_subqueries_over_frames(spark, orders, customers):
    answer = spark.sql(
        """
        SELECT name, (SELECT count(*) FROM {o} o WHERE o.cid = c.cid) AS n FROM {c} c
        WHERE NOT EXISTS (SELECT 1 FROM {o} o WHERE o.cid = c.cid AND item = 'jam')
    """,
        o=orders,
        c=customers,
    )
    assert bag(answer) == [("Ana", 3), ("Bo", 1), ("Di", 0)]
    assert spark.sql("SELECT * FROM {c} WHERE cid NOT IN (SELECT cid FROM {o})", o=orders, c=customers).count() == 0


def test_parameterised_sql(spark, orders):
    orders.createTempView("orders")
    named = "SELECT oid FROM IDENTIFIER(:t) WHERE item = :item AND day >= :since"
    assert column(spark.sql(named, {"t": "orders", "item": "tea", "since": dt.date(2024, 2, 1)})) == [104, 107]
    assert column(spark.sql("SELECT oid FROM orders WHERE amount > ? OR item = ?", [50, "x' OR '1'='1"])) == [105]
    with fails("UNBOUND_SQL_PARAMETER", AnalysisException):
        spark.sql(named, {"t": "orders", "item": "tea"}).collect()


def test_frames_from_rows_and_dictionaries(spark):
    frame = spark.createDataFrame([Row(n=1, p=Row(x=1.5), tags=["a"]), Row(n=2, p=None, tags=[])])
    assert frame.schema.simpleString() == "struct<n:bigint,p:struct<x:double>,tags:array<string>>"
    assert frame.orderBy("n").first().asDict(True) == {"n": 1, "p": {"x": 1.5}, "tags": ["a"]}
    renamed = spark.createDataFrame([{"a": 1, "b": "x"}]).withColumnsRenamed({"a": "total sales"})
    assert renamed.withColumns({"B": F.upper("b"), "c": F.lit(None)}).first().asDict() == {
        "total sales": 1,
        "B": "X",
        "c": None,
    }
    assert rows(spark.createDataFrame([], "n int").agg(F.count("n"), F.sum("n"))) == [(0, None)]


def test_pandas_and_arrow_in_and_out(spark):
    given = pd.DataFrame({"k": ["a", "b", "a"], "x": [1.5, None, 2.0], "at": pd.to_datetime(["2024-01-01 10:00"] * 3)})
    frame = spark.createDataFrame(given)
    assert frame.dtypes == [("k", "string"), ("x", "double"), ("at", "timestamp")]
    back = frame.groupBy("k").agg(F.count("x").alias("n"), F.max("at").alias("at")).orderBy("k").toPandas()
    assert back.to_dict("list") == {"k": ["a", "b"], "n": [2, 0], "at": [pd.Timestamp("2024-01-01 10:00")] * 2}
    table = pa.table({"n": pa.array([1, None], pa.int16())})
    assert spark.createDataFrame(table).orderBy(F.desc("n")).toArrow().equals(table)


def test_large_results_arrive_whole_and_in_order(spark):
    frame = spark.range(0, 60_000, 1, 4).selectExpr("id", "repeat('x', 100) AS pad").orderBy(F.desc("id"))
    assert [row.id for row in frame.toLocalIterator()] == list(range(59_999, -1, -1))
    assert [row.id for row in frame.tail(2)] == [1, 0]
    assert [row.id for row in frame.offset(10).limit(2).collect()] == [59_989, 59_988]


def test_samples_repeat_with_a_seed_and_splits_cover_everything(spark):
    numbers = spark.range(0, 2000, 1, 4)
    sample = column(numbers.sample(fraction=0.25, seed=7))
    assert 350 < len(sample) < 650 and sample == column(numbers.sample(fraction=0.25, seed=7))
    train, test = map(column, numbers.randomSplit([0.8, 0.2], seed=7))
    assert sorted(train + test) == list(range(2000)) and 250 < len(test) < 550


def test_show_truncates_aligns_and_turns(spark):
    frame = spark.sql("""SELECT id, 'a string of more than twenty' AS s, array(1, NULL) AS a,
                         map('k', 1.0E7) AS m, named_struct('b', true) AS p FROM range(0, 3, 1, 1)""")
    assert printed(frame.show, 1) == (
        "+---+--------------------+---------+------------+------+\n"
        "| id|                   s|        a|           m|     p|\n"
        "+---+--------------------+---------+------------+------+\n"
        "|  0|a string of more ...|[1, NULL]|{k -> 1.0E7}|{true}|\n"
        "+---+--------------------+---------+------------+------+\n"
        "only showing top 1 row\n"
    )
    first = frame.select("id", "a").limit(1)
    assert printed(first.show, truncate=False) == (
        "+---+---------+\n|id |a        |\n+---+---------+\n|0  |[1, NULL]|\n+---+---------+\n\n"
    )
    assert printed(first.show, vertical=True) == "-RECORD 0--------\n id  | 0         \n a   | [1, NULL] \n\n"


def test_mistakes_in_a_query_have_error_classes(spark, orders, customers):
    with fails("UNRESOLVED_COLUMN", AnalysisException) as caught:
        orders.select("amuont").collect()
    assert "`amuont`" in str(caught.value) and "`amount`" in str(caught.value)
    assert caught.value.getSqlState() == "42703"
    with fails("AMBIGUOUS_REFERENCE", AnalysisException):
        orders.join(customers, orders.cid == customers.cid).select("cid").collect()
    with fails("MISSING_AGGREGATION", AnalysisException):
        spark.sql("SELECT id, count(*) FROM range(3) GROUP BY id % 2")
    with fails("UNRESOLVED_ROUTINE", AnalysisException):
        spark.sql("SELECT lenght('a')")
    with fails("PARSE_SYNTAX_ERROR", ParseException):
        spark.sql("SELEC 1")


def test_bad_data_fails_unless_the_query_allows_it(spark):
    frame = spark.createDataFrame([("12", 0), ("x", 2**31 - 1)], "s string, n int")
    with fails("CAST_INVALID_INPUT", NumberFormatException):
        frame.select(F.col("s").cast("int")).collect()
    with fails("DIVIDE_BY_ZERO", ArithmeticException):
        frame.select(1 / F.col("n")).collect()
    with fails("ARITHMETIC_OVERFLOW", ArithmeticException):
        frame.select(F.col("n") + 1).collect()
    assert bag(frame.select(F.col("s").try_cast("int"), F.try_add("n", F.lit(1)))) == [(None, None), (12, 1)]
    spark.conf.set("spark.sql.ansi.enabled", False)
    assert bag(frame.selectExpr("CAST(s AS INT)", "0 / n")) == [(None, 0.0), (12, None)]
