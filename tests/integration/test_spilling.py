"""Operators whose input is larger than the workers' memory."""

import duckdb
import pytest
from support import rows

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
