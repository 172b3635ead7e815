"""Functions and operators take other paths for many rows than for the few of a SQL test. DuckDB checks those."""

import duckdb
import pytest

from bench.answers import Answer, first_difference

ROWS = """
CREATE MACRO draw(i, salt, n) AS (hash(xor(hash(i), salt::UBIGINT)) % n::UBIGINT)::BIGINT;
CREATE MACRO maybe(i, salt, x) AS CASE WHEN draw(i, salt, 7) > 0 THEN x END;
CREATE MACRO letters(i, salt, n) AS array_to_string(
    [['a', 'b', 'B', ' ', ',', 'é', 'Ж', '日', 'ſ', 'aaaaaaaab'][1 + draw(i * 64 + k, salt, 10)]
        FOR k IN range(n)], '');
CREATE TABLE t AS SELECT
    i AS id,
    maybe(i, 1, draw(i, 2, 40))::INT AS g,
    maybe(i, 3, draw(i, 4, 2000) - 1000)::INT AS n,
    maybe(i, 5, draw(i, 6, 4000000000000000000) * (1 - 2 * draw(i, 7, 2))) AS big,
    maybe(i, 8, (draw(i, 9, 2000000) - 1000000) / 1024) AS x,
    maybe(i, 10, (draw(i, 11, 200000000) - 100000000) / 1000)::DECIMAL(12, 3) AS d,
    maybe(i, 12, TIMESTAMP '1969-06-01' + to_microseconds(draw(i, 13, 40000000000000))) AS ts,
    maybe(i, 14, letters(i, 15, draw(i, 16, 12))) AS s,
    maybe(i, 17, letters(draw(i, 18, 50), 19, 3)) AS word,
    maybe(i, 20, [maybe(i * 64 + k, 21, draw(i * 64 + k, 22, 30))::INT
        FOR k IN range(draw(i, 23, 6) * draw(i, 24, 7))]) AS a
FROM range(6000) r(i);
"""

# Spark's spelling, and DuckDB's where it differs.
EXPRESSIONS = [
    "big % 1000",
    ("pmod(big, 7)", "(big % 7 + 7) % 7"),
    ("big div (g + 1)", "big // (g + 1)"),
    "big + big",
    "abs(big) - n",
    "round(d, 1)",
    "floor(d)",
    "round(n, -2)",
    ("array(n, g, 7)", "[n, g, 7]"),
    ("base64(CAST(left(s, 9) AS BINARY))", "base64(encode(left(s, 9)))"),
    ("unbase64(base64(CAST(repeat(s, 9) AS BINARY)))", "encode(repeat(s, 9))"),
    ("url_encode(s)", "replace(url_encode(s), '%20', '+')"),
    (
        "percentile(n, 0.3) OVER (ORDER BY id ROWS BETWEEN 90 PRECEDING AND 2 PRECEDING)",
        "quantile_cont(n, 0.3) OVER (ORDER BY id ROWS BETWEEN 90 PRECEDING AND 2 PRECEDING)",
    ),
    "round(x, 2)",
    "ceil(x)",
    ("bround(d, 2)", "if(abs(d * 1000) % 20 = 5, trunc(d, 2), round(d, 2))"),
    ("CAST(d AS INT)", "trunc(d)::INT"),
    "CAST(x AS DECIMAL(12, 3))",
    "CAST(n AS STRING)",
    ("try_divide(x, n)", "x / nullif(n, 0)"),
    "(big & 1023) + (big >> 50) + bit_count(big)",
    "CASE WHEN n < 0 THEN big WHEN x > 5 THEN n WHEN g = 3 THEN NULL ELSE 7 END",
    "CASE WHEN g > 0 THEN 1000 % g END",
    "coalesce(x, n, -1)",
    "greatest(n, g, big)",
    "big IN (1, 4000000000000, -5) OR x IN (0.5, 1.25)",
    "year(ts) * 10000 + hour(ts) * 100 + minute(ts)",
    "CAST(date_trunc('week', ts) AS DATE)",
    ("CAST(date_trunc('hour', ts) AS TIMESTAMP_NTZ)", "date_trunc('hour', ts)"),
    "ts + INTERVAL 1 MONTH",
    "ts - INTERVAL 90 MINUTE",
    ("date_format(ts, 'yyyy/MM')", "strftime(ts, '%Y/%m')"),
    "length(s)",
    "upper(s) || lower(s)",
    "reverse(s)",
    "substring(s, 3, 4)",
    "trim(s)",
    "lpad(s, 9, '*')",
    "concat_ws('-', s, word)",
    "replace(s, 'aab', 'é')",
    "translate(s, 'aé,', 'xy')",
    (
        "split_part(s, ',', 2) || split_part(s, 'ab', -2)",
        "if(s IS NULL, NULL, split_part(s, ',', 2) || split_part(s, 'ab', -2))",
    ),
    "split(s, ',')",
    "split(s, 'ab')",
    "instr(s, 'b,')",
    "s LIKE '%a_é%'",
    "s LIKE '%ab%B%'",
    "s LIKE 'a%_,'",
    "levenshtein(hex(s), hex(word))",
    ("get(a, 2)", "a[3]"),
    ("try_element_at(a, -2)", "a[-2]"),
    ("array_max(a)", "list_max(a)"),
    ("array_sort(a)", "list_sort(a, 'ASC', 'NULLS LAST')"),
    ("sort_array(a, false)", "list_sort(a, 'DESC', 'NULLS LAST')"),
    ("array_distinct(a)", "list_filter(a, lambda v, i: list_position(a, v) = i)"),
    ("array_position(a, g)", "if(a IS NULL OR g IS NULL, NULL, coalesce(list_position(a, g), 0))"),
    ("array_remove(a, 3)", "list_filter(a, lambda v: v IS DISTINCT FROM 3)"),
    ("filter(a, v -> v > g)", "list_filter(a, lambda v: v > g)"),
    "rank() OVER (PARTITION BY word ORDER BY s DESC NULLS LAST, x NULLS FIRST)",
    "row_number() OVER (ORDER BY g NULLS LAST, big DESC NULLS FIRST, id)",
    "sum(x) OVER (PARTITION BY g % 3 ORDER BY id ROWS BETWEEN 150 PRECEDING AND 20 FOLLOWING)",
    "sum(d) OVER (PARTITION BY g ORDER BY id ROWS BETWEEN 3 FOLLOWING AND 9 FOLLOWING)",
    "min(x) OVER (ORDER BY id ROWS 100 PRECEDING)",
    "stddev(x) OVER (PARTITION BY g % 3 ORDER BY id ROWS 100 PRECEDING)",
    "covar_pop(x, n) OVER (PARTITION BY g ORDER BY id)",
    "bit_xor(big) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    ("percentile(x, 0.5) OVER (PARTITION BY g ORDER BY id)", "median(x) OVER (PARTITION BY g ORDER BY id)"),
]

MANY = "(SELECT t.*, r.id AS copy FROM t, range(80) r(id)) m"
QUERIES = [
    "SELECT g, min(word), max(word), min(x), max(x), min(big), max(s) FROM t GROUP BY g ORDER BY g NULLS FIRST",
    (
        "SELECT g, max(struct(id % 9 AS k, -id AS i)).i, min(big * 1.5) FROM t GROUP BY g ORDER BY g NULLS FIRST",
        "SELECT g, max({'k': id % 9, 'i': -id}).i, min(big * 1.5) FROM t GROUP BY g ORDER BY g NULLS FIRST",
    ),
    "SELECT g, max_by(id, x + id / 1e9), median(x), median(big) FROM t GROUP BY g ORDER BY g NULLS FIRST",
    f"SELECT g % 2 AS k, median(n), median(x + copy), percentile_cont(0.1) WITHIN GROUP (ORDER BY x DESC) FROM {MANY} "
    "GROUP BY 1 ORDER BY k NULLS FIRST",
    (
        f"SELECT g, collect_set(word) FROM {MANY} GROUP BY g ORDER BY g NULLS FIRST",
        "SELECT g, list_sort(list_distinct(list(word))) FROM t GROUP BY g ORDER BY g NULLS FIRST",
    ),
    (
        "SELECT g, sort_array(collect_list(s)) FROM t GROUP BY g ORDER BY g NULLS FIRST",
        "SELECT g, list_sort(list(s) FILTER (s IS NOT NULL)) FROM t GROUP BY g ORDER BY g NULLS FIRST",
    ),
    f"SELECT s, id, copy FROM {MANY} ORDER BY s DESC NULLS LAST, id, copy LIMIT 500 OFFSET 200000",
    "SELECT id, s FROM t ORDER BY x DESC NULLS LAST, id LIMIT 30",
    "SELECT id, s FROM t ORDER BY n NULLS FIRST, id LIMIT 1000",
    "SELECT id, s FROM t ORDER BY g % 3 NULLS FIRST, n DESC NULLS FIRST, x NULLS LAST, id LIMIT 300",
    "SELECT id, s FROM t ORDER BY g DESC NULLS LAST, n NULLS LAST, id LIMIT 130",
    "SELECT id, s, a FROM t ORDER BY word DESC NULLS LAST, id LIMIT 200",
    "SELECT id, s FROM t WHERE g > 0 ORDER BY 1000 % g DESC, id LIMIT 20",
    "SELECT id, s FROM t WHERE s LIKE '%éé%' ORDER BY ts NULLS LAST, id LIMIT 500",
    "SELECT id, s FROM t WHERE s LIKE '%none%' ORDER BY ts, id LIMIT 5",
    (
        "SELECT v, count(*), sum(id) FROM t LATERAL VIEW explode(a) AS v GROUP BY v ORDER BY v NULLS FIRST",
        "SELECT v, count(*), sum(id) FROM (SELECT id, unnest(a) AS v FROM t) GROUP BY v ORDER BY v NULLS FIRST",
    ),
]


@pytest.fixture(scope="module")
def duck(tmp_path_factory):
    with duckdb.connect() as connection:
        connection.execute(ROWS)
        path = str(tmp_path_factory.mktemp("many_rows") / "t.parquet")
        connection.table("t").write_parquet(path)
        yield connection, path


def test_answers_are_duckdbs(duck, connect, one_worker_remote):
    connection, path = duck
    spark = connect(url=one_worker_remote)
    spark.read.parquet(path).createOrReplaceTempView("t")
    spark.catalog.cacheTable("t")
    pairs = [[case, case] if isinstance(case, str) else case for case in [*EXPRESSIONS, *QUERIES]]
    problems = []
    for pair in pairs:
        ours, theirs = (sql if sql.startswith("SELECT") else f"SELECT id, {sql} FROM t ORDER BY id" for sql in pair)
        actual = Answer.from_arrow(spark.sql(ours).toArrow())
        expected = Answer.from_arrow(connection.execute(theirs).to_arrow_table())
        if problem := first_difference(actual.rows, expected.rows):
            problems.append(f"{ours}: {problem}")
    spark.catalog.uncacheTable("t")
    assert not problems, "\n".join(problems)
