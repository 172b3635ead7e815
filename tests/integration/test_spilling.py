"""Operators whose input is larger than the workers' memory."""

import duckdb
import pytest
from support import rows

from tests.harness.cluster import Cluster

TABLE = """SELECT id, id * 7919 % 500009 AS k, nullif(id % 1000, 0) AS g,
    concat(repeat('x', CAST(id % 90 AS INT)), CAST(id * 31 % 400009 AS STRING)) AS s FROM range(1000000) AS r(id)"""
QUERIES = [
    "SELECT count(*), sum(n), max(s) FROM (SELECT s, count(*) AS n FROM t GROUP BY s) AS q",
    "SELECT sum(id), count(DISTINCT s) FILTER (WHERE g > 5), max(s), sum(DISTINCT k), count(*) FROM t",
    "SELECT count(*), sum(length(l)) FROM (SELECT string_agg(s, ',') AS l FROM t GROUP BY id % 5000) AS q",
    "SELECT count(*), sum(a.id), count(b.s) FROM t a FULL JOIN t b ON a.k = b.id AND a.g = b.g",
    "SELECT count(*) FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE a.s = b.s AND b.id > a.id)",
    "SELECT sum(length(l)) FROM (SELECT lag(s) OVER (PARTITION BY g ORDER BY id) AS l FROM t) AS q",
    "SELECT id, s FROM t ORDER BY s DESC, id LIMIT 3 OFFSET 900000",
]


@pytest.mark.parametrize("workers", [1, 2])
def test_answers_are_right_with_little_memory(start_cluster, connect, workers):
    spark = connect(url=start_cluster(workers=workers, cores=2, memory="64m").url)
    for query in QUERIES:
        sql = f"WITH t AS ({TABLE}) {query}"
        assert rows(spark.sql(sql)) == duckdb.sql(sql).fetchall(), query


# Most rows have k = 0, and those alone are as large as the memory.
SKEWED = """SELECT id, CASE WHEN id % 10 < 8 THEN 0 ELSE id % 977 END AS k, nullif(id * 7919 % 100003, 5) AS v,
    nullif(id % 3, 0) AS few, concat(repeat('x', 100), CAST(id AS STRING)) AS s FROM range(300000) AS r(id)"""
FEW = """SELECT nullif(id * 37, 74) AS id, id % 2 AS k,
    repeat('x', 100) || CAST(nullif(id * 9973, 9973) AS STRING) AS s FROM range(40) AS r(id)"""
BY_ID, BY_VALUE, BY_FEW = (f"ORDER BY {key} NULLS FIRST" for key in ["id", "v DESC", "few"])
CALLS = {
    BY_ID: [
        "row_number() {}",
        "ntile(7) {}",
        "lag(v, 3, -1) {}",
        "lead(v, 9000) {}",
        "sum(v) {ROWS UNBOUNDED PRECEDING}",
        "count(v) {ROWS BETWEEN UNBOUNDED PRECEDING AND 5 PRECEDING}",
        "max(v) {ROWS BETWEEN 20 PRECEDING AND 3 FOLLOWING}",
        "first_value(v) {ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING}",
    ],
    BY_VALUE: [
        "dense_rank() {}",
        "sum(id) {RANGE BETWEEN 100 PRECEDING AND 7 FOLLOWING}",
        "min(id) {RANGE BETWEEN UNBOUNDED PRECEDING AND 9 FOLLOWING}",
    ],
    BY_FEW: ["rank() {}", "floor(1000 * cume_dist() {})", "floor(1000 * percent_rank() {})", "sum(v) {}"],
    "": ["count(few) {}"],
}


def window_query(partition, order):
    calls = [call.replace("{", f"OVER ({partition} {order} ").replace("}", ")") for call in CALLS[order]]
    sums = ", ".join(f"sum(c{i} % 9973 * (id % 101)), count(c{i})" for i in range(len(calls)))
    columns = ", ".join(f"{call} AS c{i}" for i, call in enumerate(calls))
    return f"SELECT max(s), {sums} FROM (SELECT id, s, {columns} FROM t) AS q"


INDIVISIBLE = [
    *(window_query(partition, order) for partition, order in zip(["", "PARTITION BY k"] * 2, CALLS, strict=True)),
    "SELECT few, k, length(s) FROM t ORDER BY few NULLS FIRST, k, length(s) LIMIT 3 OFFSET 250000",
    *(
        "SELECT /*+ BROADCAST(t) */ count(*), count(u.k), sum(t.id), max(t.s) "
        f"FROM u {kind} JOIN t ON {equality} t.id < u.id - 99"
        for kind in ["INNER", "LEFT", "RIGHT", "FULL"]
        for equality in ["", "t.k = u.k AND"]
    ),
    *(
        f"SELECT count(*), sum(id) FROM u WHERE s NOT IN (SELECT {subquery})"
        for subquery in [
            "s FROM t",
            "CASE WHEN id <> 299000 THEN s END FROM t",
            "CASE WHEN id <> 299000 THEN s END FROM t WHERE t.k = u.k",
            "CASE WHEN id <> 1001 THEN s END FROM t WHERE t.id % 2 > u.k",
        ]
    ),
]


@pytest.fixture(scope="module")
def tiny():
    with Cluster(workers=1, cores=2, memory="32m") as cluster:
        yield cluster


@pytest.mark.parametrize("query", INDIVISIBLE, ids=range(len(INDIVISIBLE)))
def test_rows_that_no_key_tells_apart_need_not_fit(tiny, connect, query):
    sql = f"WITH t AS ({SKEWED}), u AS ({FEW}) {query}"
    assert rows(connect(url=tiny.url).sql(sql)) == duckdb.sql(sql).fetchall()


def test_groups_may_take_many_times_the_memory(tiny, connect):
    sql = "SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM range(3000000) GROUP BY repeat(string(id), 8))"
    assert rows(connect(url=tiny.url).sql(sql)) == [(3_000_000, 3_000_000)]
