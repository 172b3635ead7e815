"""Random nested and correlated subqueries give DuckDB's rows."""

import itertools
import random
from collections import Counter

import duckdb
import pytest
from pyspark.errors import PySparkException

QUERIES = 40
TABLES = ["p", "q", "r"]


def pytest_generate_tests(metafunc):
    first, _, last = metafunc.config.getoption("seeds").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


class Maker:
    """Every relation has the columns a and b. `outer` lists the columns of the enclosing query."""

    def __init__(self, rng):
        self.rng = rng
        self.aliases = (f"t{number}" for number in itertools.count())

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def value(self, own, outer, depth):
        column = self.rng.choice(own + own + outer)
        if depth > 0 and self.rng.random() < 0.25:
            return self.scalar(own, depth - 1)
        return self.rng.choice([column, column, column, f"({column} + 1)", f"coalesce({column}, 2)"])

    def scalar(self, outer, depth):
        rows, own = self.rows(outer, depth)
        column = self.rng.choice(own)
        return self.pick(
            lambda: f"(SELECT {self.rng.choice(['min', 'max', 'count'])}({column}) {rows})",
            lambda: f"(SELECT count(*) + {self.rng.choice(outer)} {rows})",
            lambda: f"(SELECT count(*) {rows} HAVING count(*) <> 1)",
            lambda: f"(SELECT {column} {rows} ORDER BY 1 NULLS LAST LIMIT 1)",
        )

    def condition(self, own, outer, depth):
        column, negation = self.rng.choice(own), self.rng.choice(["", "NOT "])
        operator = self.rng.choice(["=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM"])
        connective = self.rng.choice(["AND", "OR"])
        makers = [
            lambda: f"({column} {operator} {self.rng.choice(outer or own)})",
            lambda: f"({column} {operator} {self.value(own, outer, depth)})",
            lambda: f"({column} {operator} {self.rng.randrange(4)})",
            lambda: f"({column} IS {negation}NULL)",
            lambda: f"({self.condition(own, outer, 0)} {connective} {self.condition(own, outer, depth)})",
        ]
        if depth > 0:
            makers += [
                lambda: f"({negation}EXISTS ({self.select(own, depth - 1)}))",
                lambda: f"({column} {negation}IN (SELECT a FROM ({self.select(own, depth - 1)}) AS s))",
            ]
        return self.pick(*makers)

    def relation(self, outer, depth):
        alias = next(self.aliases)
        nested = depth > 0 and self.rng.random() < 0.4
        source = f"({self.select(outer, depth - 1)})" if nested else self.rng.choice(TABLES)
        return f"{source} AS {alias}", [f"{alias}.a", f"{alias}.b"]

    def rows(self, outer, depth):
        text, own = self.relation(outer, depth)
        for _ in range(self.rng.choice([0, 0, 1, 1, 2])):
            kind = self.rng.choice(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"])
            # DuckDB supports no outer reference in the sides of some outer joins.
            other, columns = self.relation(outer if kind == "INNER" else [], depth)
            text += f" {kind} JOIN {other} ON {self.rng.choice(own)} = {self.rng.choice(columns)}"
            own = own + columns
            if self.rng.random() < 0.3:
                text += f" AND {self.condition(own, [], 0)}"
        return f"FROM {text} WHERE {self.condition(own, outer, depth)}", own

    def select(self, outer, depth):
        rows, own = self.rows(outer, depth)
        key, other = self.rng.choice(own), self.rng.choice(own)
        plain = f"SELECT {key} AS a, {self.value(own, outer, depth)} AS b {rows}"
        operator = self.rng.choice(["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])
        return self.pick(
            lambda: plain,
            lambda: plain,
            lambda: f"SELECT {key} AS a, CAST({self.condition(own, outer, depth)} AS INT) AS b {rows}",
            lambda: f"SELECT count({other}) AS a, {key} AS b {rows} GROUP BY {key}",
            lambda: f"SELECT count(*) AS a, max({other}) AS b {rows}",
            lambda: f"SELECT rank() OVER (ORDER BY {key} NULLS LAST) AS a, {other} AS b {rows}",
            lambda: f"{plain} ORDER BY 1 NULLS LAST, 2 NULLS LAST LIMIT 2 OFFSET {self.rng.randrange(2)}",
            lambda: f"({plain}) {operator} ({self.select(outer, 0)})",
        )


@pytest.mark.parametrize("optimized", [True, False], ids=["optimized", "plain"])
def test_subqueries(spark, seed, optimized):
    rng = random.Random(seed)
    reference = duckdb.connect(config={"threads": 1})
    reference.execute("PRAGMA disable_optimizer")
    spark.conf.set("hearth.optimizer.enabled", optimized)
    for name in TABLES:
        cells = ["NULL", "0", "1", "2", "3"]
        rows = ", ".join(f"({rng.choice(cells)}, {rng.choice(cells)})" for _ in range(5))
        view = f"CREATE TEMPORARY VIEW {name} AS SELECT * FROM (VALUES (1, 1), {rows}) AS t(a, b)"
        reference.execute(view)
        spark.sql(view)

    maker, failures, compared = Maker(rng), [], 0
    while compared < QUERIES:
        sql = maker.select([], rng.choice([1, 1, 2]))
        try:
            expected = Counter(reference.execute(sql).fetchall())
        except (duckdb.NotImplementedException, duckdb.BinderException):
            continue
        compared += 1
        try:
            actual = Counter(map(tuple, spark.sql(sql).collect()))
        except PySparkException as error:
            actual = str(error)[:200]
        if actual != expected:
            failures.append(f"{sql}\n  gave {actual}\n  not {expected}")
    assert not failures, "\n\n".join(sorted(failures, key=len))
