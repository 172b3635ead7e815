"""The optimizer's choices, as EXPLAIN shows them."""

import re

import pytest


@pytest.fixture
def explain(connect, one_worker_remote):
    spark = connect(url=one_worker_remote)
    spark.sql("CACHE TABLE sales AS SELECT id, id % 1000 AS shop, id % 360 AS day, id % 7 AS n FROM range(200000)")
    spark.sql("CACHE TABLE shops AS SELECT id AS shop, id % 100 AS town FROM range(1000)")
    spark.sql("CACHE TABLE days AS SELECT id AS day, id DIV 30 AS month FROM range(360)")
    yield lambda sql: spark.sql(f"EXPLAIN ANALYZE {sql}").first()[0]
    spark.catalog.clearCache()


def rows_from(operator, plan):
    return [int(rows) for rows in re.findall(rf"{operator}.*?rows=(\d+)", plan)]


def test_joins_small_filtered_tables_first_and_never_crosses_them(explain):
    plan = explain("""SELECT sales.id FROM shops, days, sales
                      WHERE sales.shop = shops.shop AND sales.day = days.day AND town = 1 AND month = 2""")
    assert "NestedLoop" not in plan
    assert max(rows_from("Join", plan)) <= 2000


def test_correlated_aggregate_computes_only_the_groups_that_are_asked_for(explain):
    plan = explain("SELECT * FROM shops WHERE town = 1 AND shop > (SELECT min(n) FROM sales WHERE shop = shops.shop)")
    assert rows_from("HashAggregate", plan) == [10]


def test_value_of_a_subquery_filters_before_the_big_join(explain):
    plan = explain("""SELECT id FROM sales JOIN days USING (day)
                      WHERE month = (SELECT DISTINCT month FROM days WHERE day = 45)""")
    assert max(rows_from("Join", plan)) < 20000


def test_counts_before_an_outer_join(explain):
    plan = explain("SELECT town, count(id) FROM shops LEFT JOIN sales USING (shop) GROUP BY town")
    assert rows_from("Join", plan) == [1000]


def test_aggregation_written_twice_runs_once(explain):
    totals = "(SELECT shop, sum(n) AS total FROM sales GROUP BY shop)"
    plan = explain(f"SELECT shop FROM {totals} WHERE total = (SELECT max(total) FROM {totals})")
    assert plan.count("Scan sales") == 1


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("a JOIN b ON a.x <=> b.x", 7),
        ("a JOIN b ON a.x = b.x OR (b.x IS NULL AND a.x IS NULL)", 7),
        ("a FULL JOIN b ON (a.x = b.x) IS TRUE", 7),
        ("a WHERE x NOT IN (SELECT x FROM b WHERE x > 1)", 1),
        ("a WHERE (x, y) NOT IN (SELECT x + 1, y FROM b WHERE x > 0)", 1),
    ],
)
def test_a_join_with_an_equality_is_a_hash_join(spark, query, rows):
    sql = f"""WITH a(x, y) AS (VALUES (1, 1), (2, NULL), (3, 3), (NULL, 4), (NULL, 1)), b AS (TABLE a)
              SELECT * FROM {query}"""
    assert "NestedLoop" not in spark.sql(f"EXPLAIN {sql}").first()[0]
    assert spark.sql(sql).count() == rows
