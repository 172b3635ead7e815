"""Aggregates, joins and windows change their method for hundreds of thousands of rows. DuckDB checks those methods."""

import duckdb
import pytest

from bench.answers import Answer, first_difference, sorted_rows

ROWS = """
CREATE MACRO draw(i, salt, n) AS (hash(xor(hash(i), salt::UBIGINT)) % n::UBIGINT)::BIGINT;
CREATE MACRO maybe(i, salt, x) AS CASE WHEN draw(i, salt, 7) > 0 THEN x END;
CREATE TABLE t AS SELECT
    i AS id,
    maybe(i, 1, draw(i, 2, 40))::INT AS g,
    maybe(i, 3, draw(i, 4, 2000) - 1000)::INT AS n,
    maybe(i, 5, draw(draw(i, 6, 200000), 7, 4000000000000000000)) AS sparse,
    maybe(i, 8, [-9223372036854775807 - 1, 9223372036854775807, i][1 + (i % 1000) % 3]) AS extreme,
    maybe(i, 9, (draw(i, 10, 2000000) - 1000000) / 1024) AS x,
    maybe(i, 11, (draw(i, 12, 2000) - 1000)::DECIMAL(32, 2) * if(i < 300000, 1, 100000000000000000)) AS wide,
    maybe(i, 13, repeat('é', draw(i, 14, 3)) || if(draw(i, 15, 9) = 0, '', draw(i, 16, 300)::VARCHAR)) AS word,
    maybe(i, 17, 'the same long start ' || draw(i, 18, 100000000)) AS s
FROM range(400000) r(i);
"""


def in_groups(keys, source="t"):
    """Has as many groups as rows, or nearly, and gives few rows that depend on all of them."""
    return f"""SELECT word, count(*), sum(c * c), sum(low), count(n) FROM
        (SELECT word, n, count(*) AS c, min(id) AS low FROM {source} GROUP BY {keys}) GROUP BY word"""


def leaders(function, order, places, partition="PARTITION BY g"):
    ranked = f"SELECT id, {function}() OVER ({partition} ORDER BY {order}) AS place FROM t"
    return f"SELECT count(*), sum(id), sum(id * place) FROM ({ranked}) WHERE place <= {places}"


# Spark's spelling, and DuckDB's where it differs.
QUERIES = [
    "SELECT g, sum(x), avg(x), sum(CASE WHEN g > 5 THEN x END), sum(x * -0.0), count(x) FROM t GROUP BY g",
    "SELECT n, sum(x), sum(CASE WHEN id = 399999 THEN CAST('NaN' AS DOUBLE) END) FROM t GROUP BY n",
    "SELECT sum(x), sum(CASE WHEN id < 0 THEN x END), min(extreme), max(extreme), min(wide), max(s) FROM t",
    ("SELECT sum(if(id % 2 = 0, 1e306D, -1e306D)) FROM range(1000000)", "SELECT 0.0"),
    "SELECT id % 1000, min(extreme), max(extreme), min(wide), max(wide), min(s), max(word) FROM t GROUP BY 1",
    "SELECT g, stddev(x + 1e6), var_pop(x * 0 + 0.1), corr(x, x + n), covar_samp(id, id + x) FROM t GROUP BY g",
    (
        "SELECT g, first(x), last(x), first(n, true), last(n, true) FROM (SELECT * FROM t ORDER BY id) GROUP BY g",
        "SELECT g, arg_min_null(x, id), arg_max_null(x, id), arg_min(n, id), arg_max(n, id) FROM t GROUP BY g",
    ),
    (
        "SELECT sum((4503599627370000 - id) div 7 % 1000), sum((4503599627370000 + id) div 7 % 1000) FROM t",
        "SELECT sum((4503599627370000 - id) // 7 % 1000), sum((4503599627370000 + id) // 7 % 1000) FROM t",
    ),
    in_groups("word, n, sparse"),
    in_groups("word, n, wide, x"),
    in_groups(
        "word, n, sparse",
        "(SELECT id, word, n, sparse FROM t UNION ALL SELECT id, word || substr(s, 28), n, sparse FROM t)",
    ),
    in_groups("word, n, s", "(SELECT id, word, n, s FROM t UNION ALL SELECT id, '', n, s FROM t)"),
    "SELECT count(*), sum(a.id * b.n) FROM t a JOIN t b ON a.sparse = b.sparse",
    "SELECT count(*), count(a.id), count(b.id) FROM t a FULL JOIN t b ON a.sparse = b.sparse AND a.g = b.g",
    "SELECT count(*), sum(id) FROM t WHERE n > 0 AND sparse IN (SELECT sparse FROM t WHERE g < 30 AND x > 0)",
    "SELECT count(*), sum(id) FROM t a WHERE n > 0 AND NOT EXISTS (SELECT 1 FROM t b WHERE b.s = a.s AND b.g < 30)",
    leaders("row_number", "x DESC NULLS LAST, id", 3),
    leaders("row_number", "n NULLS FIRST, id DESC", 20),
    leaders("rank", "n DESC NULLS LAST", 10),
    leaders("rank", "wide NULLS LAST, x NULLS FIRST", 100, partition=""),
    leaders("rank", "id DESC", 2, "PARTITION BY word, g"),
    leaders("dense_rank", "n DESC NULLS FIRST", 4),
    leaders("dense_rank", "extreme NULLS FIRST", 3),
    leaders("dense_rank", "extreme DESC NULLS LAST", 2),
    """SELECT sum(place * (id % 10)), sum(so_far) FROM
        (SELECT id, rank() OVER w AS place, sum(g) OVER w AS so_far FROM t
        WINDOW w AS (ORDER BY n DESC NULLS FIRST, word NULLS LAST))""",
]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The table's file, and the rows of each query."""
    path = str(tmp_path_factory.mktemp("large_operators") / "t.parquet")
    pairs = [(case, case) if isinstance(case, str) else case for case in QUERIES]
    with duckdb.connect() as duck:
        duck.execute(ROWS)
        duck.table("t").write_parquet(path)
        return path, {ours: sorted_rows(duck.execute(theirs).fetchall()) for ours, theirs in pairs}


@pytest.mark.parametrize(
    ("vectors", "workers", "cores", "memory"),
    [("", 1, 2, "2g"), ("avx2", 1, 5, "2g"), ("baseline", 2, 1, "2g"), ("", 1, 2, "128m")],
)
def test_answers_are_duckdbs(expected, start_cluster, connect, vectors, workers, cores, memory):
    path, answers = expected
    cluster = start_cluster(workers=workers, cores=cores, memory=memory, env={"HEARTH_SIMD": vectors})
    spark = connect(url=cluster.url)
    spark.read.parquet(path).createOrReplaceTempView("t")
    spark.catalog.cacheTable("t")
    problems = [
        f"{sql}: {problem}"
        for sql, rows in answers.items()
        if (problem := first_difference(sorted_rows(Answer.from_arrow(spark.sql(sql).toArrow()).rows), rows))
    ]
    assert not problems, "\n".join(problems)
