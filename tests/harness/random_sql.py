"""Random tables, and random queries over them that mean the same in Spark and DuckDB."""

import datetime
import random
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa

# All tables have these columns. Doubles are multiples of a quarter, so that sums are exact in any order.
COLUMNS = {"int": ["id", "k", "n"], "decimal": ["m"], "double": ["x"], "text": ["s", "u"], "date": ["d"], "bool": ["b"]}
WORDS = ["", "a", "A", "a ", "ab", "abc", "b%", "fig", "figs", "é", "数据", "plum and pear", "z" * 40]
# What DuckDB lacks of the functions that the queries use.
DUCKDB_MACROS = "CREATE MACRO explode(a) AS unnest(a); CREATE MACRO array_size(a) AS len(a)"
FIRST_DAY = datetime.date(1969, 12, 20)


def _shaped(rng: random.Random, rows: int, draw: Callable[[], Any]) -> list[Any]:
    """Values in one of the shapes that the encodings favour, with no, some or mostly NULLs."""
    shape = rng.choice(["random", "random", "sorted", "runs", "skewed"])
    values = [draw() for _ in range(rows)]
    if shape == "sorted":
        values.sort()
    elif shape == "runs":
        length = rng.choice([7, 100, 100_000])
        values = [values[i - i % length] for i in range(rows)]
    elif shape == "skewed":
        values = [values[0] if rng.random() < 0.7 else value for value in values]
    nulls = rng.choice([0, 0, 0.1, 0.1, 0.9])
    return [None if rng.random() < nulls else value for value in values]


def random_table(rng: random.Random, rows: int) -> pa.Table:
    wide = rng.choice([100, 40_000, 3_000_000_000])
    special = [float("nan"), float("inf")] if rng.random() < 0.3 else [0.0]
    draws: dict[str, tuple[pa.DataType, Callable[[], Any]]] = {
        "k": (pa.int32(), lambda: rng.randint(-3, 40)),
        "n": (pa.int64(), lambda: rng.choice([rng.randint(-wide, wide), rng.randint(0, 9)])),
        "m": (pa.decimal128(12, 2), lambda: Decimal(rng.randint(-wide, wide)).scaleb(-2)),
        "x": (pa.float64(), lambda: rng.choice(special) if rng.random() < 0.05 else rng.randint(-400, 400) / 4),
        "s": (pa.string(), lambda: rng.choice(WORDS)),
        "u": (pa.string(), lambda: " ".join(rng.choices(WORDS, k=rng.randint(1, 4))) + str(rng.randint(0, 99))),
        "d": (pa.date32(), lambda: FIRST_DAY + datetime.timedelta(rng.randint(0, 400))),
        "b": (pa.bool_(), lambda: rng.random() < 0.5),
    }
    columns = {name: pa.array(_shaped(rng, rows, draw), kind) for name, (kind, draw) in draws.items()}
    return pa.table({"id": pa.array(range(rows), pa.int64()), **columns})


def random_tables(rng: random.Random) -> dict[str, pa.Table]:
    sizes = {"large": rng.randint(9_000, 20_000), "medium": rng.randint(100, 400), "small": rng.choice([0, 1, 12, 30])}
    return {name: random_table(rng, rows) for name, rows in sizes.items()}


class QueryMaker:
    """A scope is the aliases whose columns an expression may use. No expression can fail or overflow."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.aliases = 0

    def query(self) -> str:
        """Its rows are in a total order if it ends with a LIMIT."""
        rarer = [self._set_operation, self._shared, self._grouping_sets, self._generated, self._lateral]
        return self._pick(*[self._rows, self._groups, self._window] * 2, *rarer)

    def _pick(self, *makers: Callable[[], str]) -> str:
        return self.rng.choice(makers)()

    def _kind(self) -> str:
        return self.rng.choice([*COLUMNS, "int", "text"])

    def _column(self, scope: list[str], kind: str) -> str:
        return f"{self.rng.choice(scope)}.{self.rng.choice(COLUMNS[kind])}"

    def _literal(self, kind: str) -> str:
        rng = self.rng
        return {
            "int": f"({rng.choice([rng.randint(-3, 40), rng.randint(-200, 12_000), 127, 128, 32_768])})",
            "decimal": f"({rng.randint(-30_000, 30_000) / 100:.2f})",
            "double": f"CAST('{rng.choice([rng.randint(-400, 400) / 4] * 9 + ['NaN'])}' AS DOUBLE)",
            "text": f"'{rng.choice(WORDS)}'",
            "date": f"DATE '{FIRST_DAY + datetime.timedelta(rng.randint(-5, 405))}'",
            "bool": rng.choice(["true", "false"]),
        }[kind]

    def _value(self, scope: list[str], kind: str, depth: int = 2) -> str:
        if depth == 0 or self.rng.random() < 0.5:
            return self._column(scope, kind)

        def of(other: str = kind) -> str:
            return self._value(scope, other, depth - 1)

        own: dict[str, list[Callable[[], str]]] = {
            "int": [
                lambda: f"(CAST({of()} AS BIGINT) {self.rng.choice('+-')} {of()})",
                lambda: f"({self._column(scope, 'int')} * {self.rng.choice(scope)}.k)",
                lambda: f"({of()} % {self.rng.randint(2, 9)})",
                lambda: f"abs({of()})",
                lambda: f"length({of('text')})",
                lambda: f"{self.rng.choice(['year', 'quarter', 'month', 'day', 'dayofyear'])}({of('date')})",
                lambda: f"instr({of('text')}, {self._literal('text')})",
                lambda: f"array_size(split({of('text')}, ' '))",
                lambda: f"CAST({self.rng.choice(['floor', 'ceil'])}({of('decimal')}) AS BIGINT)",
            ],
            "decimal": [
                lambda: f"({of()} {self.rng.choice('+-')} {of()})",
                lambda: f"({self._column(scope, 'decimal')} * {self.rng.choice(scope)}.k)",
                lambda: f"round({of()}, {self.rng.randint(0, 1)})",
            ],
            "double": [lambda: f"({of()} + {of()})", lambda: f"({of()} * 2)"],
            "text": [
                lambda: f"({of()} || {of()})",
                lambda: f"substr({of()}, {self.rng.randint(1, 3)}, {self.rng.randint(0, 4)})",
                lambda: f"{self.rng.choice(['upper', 'lower', 'trim', 'reverse'])}({of()})",
                lambda: f"replace({of()}, {self._literal(kind)}, {self._literal(kind)})",
                lambda: f"{self.rng.choice(['lpad', 'rpad'])}({of()}, {self.rng.randint(1, 6)}, 'é.')",
                lambda: f"split_part({self._column(scope, kind)}, ' ', {self.rng.choice([1, 2, -1])})",
                lambda: f"CAST({of('int')} AS STRING)",
            ],
            "date": [lambda: f"({of()} + {self.rng.randint(1, 40)})", lambda: f"last_day({of()})"],
            "bool": [lambda: self._condition(scope, depth - 1)],
        }
        return self._pick(
            lambda: f"coalesce({of()}, {self._literal(kind)})",
            lambda: f"CASE WHEN {self._condition(scope, depth - 1)} THEN {of()} ELSE {of()} END",
            lambda: f"nullif({of()}, {self._literal(kind)})",
            lambda: f"{self.rng.choice(['least', 'greatest'])}({of()}, {of()})",
            *own[kind],
        )

    def _condition(self, scope: list[str], depth: int = 2) -> str:
        rng, kind = self.rng, self._kind()
        value, maybe_not = self._value(scope, kind, max(depth - 1, 0)), rng.choice(["", "", "NOT "])
        operator = rng.choice(["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"])
        items = [self._literal(kind) for _ in range(rng.randint(1, 5))] + rng.choice([[], [], [], ["NULL"]])
        pattern = rng.choice(["a%", "%a%", "%g", "_", "f_g%", "%and%pear%", "%数%", "%"])
        makers: list[Callable[[], str]] = [
            lambda: f"{value} {operator} {self._literal(kind)}",
            lambda: f"{value} {operator} {self._literal(kind)}",
            lambda: f"{value} {operator} {self._column(scope, kind)}",
            lambda: f"{value} IS {maybe_not}NULL",
            lambda: f"{value} {maybe_not}IN ({', '.join(items)})",
            lambda: f"{value} {maybe_not}BETWEEN {self._literal(kind)} AND {self._literal(kind)}",
            lambda: f"{self._column(scope, 'text')} {maybe_not}LIKE '{pattern}'",
        ]
        if depth > 0:
            word = rng.choice(["AND", "OR", "OR"])
            makers += [
                lambda: f"{maybe_not}({self._condition(scope, depth - 1)} {word} {self._condition(scope, depth - 1)})"
            ] * 3
        return f"({self._pick(*makers)})"

    def _table(self, *names: str) -> tuple[str, str]:
        self.aliases += 1
        name, alias = self.rng.choice(names), f"t{self.aliases}"
        return f"{self._derived(name) if self.rng.random() < 0.4 else name} {alias}", alias

    def _derived(self, name: str) -> str:
        """A subquery with a table's columns, in which `id` is still unique."""
        rng, columns = self.rng, [column for names in COLUMNS.values() for column in names]
        filtered = f"SELECT * FROM {name} WHERE {self._condition([name], 1)}"
        order = f"ORDER BY {self._column([name], self._kind())} DESC NULLS LAST, id"
        keys = rng.sample(columns, 2)
        grouped = ", ".join(column if column in keys else f"max({column}) AS {column}" for column in columns)
        ranked = f"SELECT *, {rng.choice(['row_number', 'rank'])}() OVER (PARTITION BY {keys[0]} {order}) AS r"
        choices = [
            *[filtered] * 4,
            f"{filtered} {order} LIMIT {rng.choice([1, 50, 5000])} OFFSET {rng.choice([0, 0, 7])}",
            f"{filtered} AND id % 2 = 0 UNION ALL SELECT * FROM {name} WHERE id % 2 = 1",
            f"SELECT {grouped} FROM {name} GROUP BY {', '.join(keys)}",
            f"SELECT {', '.join(columns)} FROM ({ranked} FROM {name}) WHERE r <= {rng.randint(1, 3)}",
        ]
        return f"({rng.choice(choices)})"

    def _match(self, scope: list[str], alias: str, unique: bool = False) -> str:
        """With `unique`, a row of `scope` matches at most one of `alias`, which keeps results small."""
        if unique:
            terms = [f"{self._column(scope, 'int')} = {alias}.id"]
        else:
            kind, operator = self._kind(), self.rng.choice(["=", "=", "=", "IS NOT DISTINCT FROM"])
            terms = [f"({self._column(scope, kind)} {operator} {self._column([alias], kind)})"]
        if self.rng.random() < 0.3:
            name = self.rng.choice(["k", "s", "b"])
            terms.append(f"{self.rng.choice(scope)}.{name} {self.rng.choice(['=', '=', '<', '<>'])} {alias}.{name}")
        return " AND ".join(terms)

    def _subquery(self, scope: list[str]) -> str:
        table, alias = self._table("medium", "small")
        kind, maybe_not = self.rng.choice(["int", "text", "date"]), self.rng.choice(["", "NOT "])
        outer, inner = self._column(scope, kind), self._column([alias], kind)
        same_k = f"{alias}.k = {self.rng.choice(scope)}.k"
        return self._pick(
            lambda: f"{maybe_not}EXISTS (SELECT 1 FROM {table} WHERE {self._match(scope, alias)})",
            lambda: f"{outer} {maybe_not}IN (SELECT {inner} FROM {table})",
            lambda: f"{outer} {maybe_not}IN (SELECT {inner} FROM {table} WHERE {same_k})",
            lambda: f"{maybe_not}EXISTS (SELECT 1 FROM {table} WHERE {same_k} AND {inner} < {outer})",
            lambda: f"{outer} >= (SELECT {self.rng.choice(['min', 'max'])}({inner}) FROM {table})",
            lambda: f"{outer} <= (SELECT max({inner}) FROM {table} WHERE {same_k})",
            lambda: f"(SELECT count(*) FROM {table} WHERE {same_k}) {self.rng.choice('=<>')} {self.rng.randint(0, 3)}",
        )

    def _source(self) -> tuple[str, list[str]]:
        """FROM and WHERE, and their scope."""
        rng = self.rng
        text, alias = self._table("large", "large", "medium", "medium", "small")
        scope, may_multiply = [alias], "large" not in text
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            unique = not may_multiply or rng.random() < 0.5
            table, alias = self._table(*(["large", "medium", "small"] if unique else ["medium", "small"]))
            join = rng.choice(["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            extra = f" AND {self._condition([*scope, alias], 0)}" if rng.random() < 0.3 else ""
            text += f" {join} JOIN {table} ON {self._match(scope, alias, unique)}{extra}"
            scope += [] if join in ("SEMI", "ANTI") else [alias]
            may_multiply = may_multiply and unique and "large" not in table
        terms = [self._condition(scope)] if rng.random() < 0.6 else []
        terms += [self._subquery(scope)] if rng.random() < 0.3 else []
        where = " WHERE " + rng.choice([" AND ", " AND ", " OR "]).join(terms) if terms else ""
        return f"FROM {text}{where}", scope

    def _select(self, values: list[str], rest: str, distinct: bool = False) -> str:
        named = ", ".join(f"{value} AS c{index}" for index, value in enumerate(values))
        return f"SELECT {'DISTINCT ' if distinct else ''}{named} {rest}"

    def _limited(self, query: str, columns: int) -> str:
        if self.rng.random() < 0.6:
            return query
        ways = ["ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"]
        keys = ", ".join(f"c{index} {self.rng.choice(ways)}" for index in self.rng.sample(range(columns), columns))
        return f"{query} ORDER BY {keys} LIMIT {self.rng.choice([1, 10, 100, 100_000])}"

    def _rows(self) -> str:
        source, scope = self._source()
        values = [self._value(scope, self._kind()) for _ in range(self.rng.randint(1, 4))]
        return self._limited(self._select(values, source, distinct=self.rng.random() < 0.3), len(values))

    def _aggregate(self, scope: list[str]) -> str:
        number, anything = (
            self._value(scope, self.rng.choice(["int", "decimal", "double"])),
            self._value(scope, self._kind()),
        )
        calls = ["count(*)", f"sum({number})", f"sum({number})", f"count(DISTINCT {anything})"]
        calls += [
            f"sum(DISTINCT {number})",
            f"avg({self._value(scope, 'double')})",
            f"median({self.rng.choice(scope)}.k)",
            f"bit_{self.rng.choice(['and', 'or', 'xor'])}({self._column(scope, 'int')})",
            f"bool_{self.rng.choice(['and', 'or'])}({self._value(scope, 'bool')})",
        ]
        call = self.rng.choice(calls + [f"{name}({anything})" for name in ["count", "min", "max"]])
        return call + (f" FILTER (WHERE {self._condition(scope, 0)})" if self.rng.random() < 0.15 else "")

    def _groups(self) -> str:
        source, scope = self._source()
        keys = [self._value(scope, self._kind(), 1) for _ in range(self.rng.randint(0, 3))]
        values = keys + [self._aggregate(scope) for _ in range(self.rng.randint(1, 3))]
        if keys:
            source += " GROUP BY " + ", ".join(str(index + 1) for index in range(len(keys)))
            source += self.rng.choice(["", "", " HAVING count(*) > 1"])
        return self._limited(self._select(values, source), len(values))

    def _grouping_sets(self) -> str:
        source, scope = self._source()
        a, b, c = (f"{self.rng.choice(scope)}.{name}" for name in self.rng.sample(["k", "s", "b", "d"], 3))
        sets = self.rng.choice(
            [
                f"ROLLUP ({a}, {b}, {c})",
                f"CUBE ({a}, {b}, {c})",
                f"GROUPING SETS (({a}, {b}), ({c}), ({c}), ({b}, {c}), ())",
            ]
        )
        values = [a, b, c, f"grouping({b})", *(self._aggregate(scope) for _ in range(self.rng.randint(1, 2)))]
        # Over no rows, only DuckDB gives a grand total.
        return self._limited(self._select(values, f"{source} GROUP BY {sets} HAVING count(*) > 0"), len(values))

    def _generated(self) -> str:
        source, scope = self._source()
        words = self._select([self._column(scope, "int"), f"explode(split({self._value(scope, 'text')}, ' '))"], source)
        return self._limited(self._select(["c1", "count(*)", "min(c0)"], f"FROM ({words}) GROUP BY 1"), 3)

    def _lateral(self) -> str:
        (outer, t), (inner, u) = self._table("medium", "small"), self._table("medium", "small")
        rows = f"FROM {inner} WHERE {self._match([t], u)}"
        return self._pick(
            lambda: self._select([f"{t}.id", f"(SELECT {self._aggregate([u])} {rows})"], f"FROM {outer}"),
            lambda: self._select(
                [f"{t}.id", "top.u"], f"FROM {outer}, LATERAL (SELECT {u}.u {rows} ORDER BY {u}.id DESC LIMIT 2) top"
            ),
        )

    def _set_operation(self) -> str:
        kinds = [self._kind() for _ in range(self.rng.randint(1, 2))]
        sides = []
        for _ in range(2):
            source, scope = self._source()
            sides.append(self._select([self._value(scope, kind, 1) for kind in kinds], source))
        word = self.rng.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice(["", " ALL"])
        return self._limited(f"({sides[0]}) {word} ({sides[1]})", len(kinds))

    def _window(self) -> str:
        table, t = self._table("large", "medium", "medium")
        partition = self.rng.choice(["", f"PARTITION BY {self._column([t], self._kind())} "])
        order = f"{partition}ORDER BY {self._column([t], self._kind())} {self.rng.choice(['ASC', 'DESC'])} NULLS LAST"
        rng, value, number = (
            self.rng,
            self._column([t], self._kind()),
            self._column([t], self.rng.choice(["int", "decimal"])),
        )
        start = rng.choice(["UNBOUNDED PRECEDING", "300 PRECEDING", "2 PRECEDING", "CURRENT ROW", "1 FOLLOWING"])
        ends = ["1 FOLLOWING", "40 FOLLOWING", "UNBOUNDED FOLLOWING"]
        ends += ["1 PRECEDING", "CURRENT ROW"] if "PRECEDING" in start else []
        frame = f"BETWEEN {start} AND {rng.choice(ends)}"
        rows = f"({order}, {t}.id ROWS {frame})"
        # The dialects differ on the frame of a row whose key is NULL.
        near = f"({partition}ORDER BY coalesce({t}.k, 7) {rng.choice(['ASC', 'DESC'])} RANGE {frame})"
        calls = [
            f"{rng.choice(['row_number()', 'ntile(7)'])} OVER ({order}, {t}.id)",
            f"{rng.choice(['rank', 'dense_rank', 'percent_rank', 'cume_dist'])}() OVER ({order})",
            f"sum({number}) OVER ({order})",
            f"{rng.choice(['count', 'min'])}({value}) OVER ({partition})",
            f"{rng.choice(['lag', 'lead'])}({value}, {rng.randint(0, 3)}) OVER ({order}, {t}.id)",
            f"{rng.choice(['min', 'max', 'count'])}({value}) OVER {rng.choice([rows, near])}",
            f"sum({number}) OVER {rng.choice([rows, near])}",
            f"{rng.choice(['first_value', 'last_value'])}({value}) OVER {rows}",
            f"nth_value({value}, 2) OVER {rows}",
        ]
        return self._limited(self._select([f"{t}.id", *self.rng.sample(calls, 2)], f"FROM {table}"), 3)

    def _shared(self) -> str:
        source, scope = self._source()
        inner = self._select([self._column(scope, "int"), self._aggregate(scope)], source + " GROUP BY 1")
        join = self.rng.choice(["INNER", "LEFT", "FULL"])
        return f"WITH w AS ({inner}) SELECT p.c0, p.c1, q.c1 AS c2 FROM w p {join} JOIN w q ON p.c0 = q.c0 + 1"
