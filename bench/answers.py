"""Decides whether two engines gave the same answer."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import pyarrow as pa

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Answer:
    names: list[str]
    rows: list[Row]

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        return cls(table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True)))


def same_value(actual: Any, expected: Any) -> bool:
    """Exact, unless one is a float. `actual` may be text, as the command prints it."""
    if isinstance(actual, str) and not isinstance(expected, str):
        if expected is None:
            return actual in ("", "NULL")
        actual = (
            datetime.date.fromisoformat(actual) if isinstance(expected, datetime.date) else Decimal(actual or "NaN")
        )
    if actual is None or expected is None or not (isinstance(actual, float) or isinstance(expected, float)):
        return bool(actual == expected)
    # Spark rounds an average of decimals, where DuckDB gives a double.
    steps = [10.0 ** int(v.as_tuple().exponent) for v in (actual, expected) if isinstance(v, Decimal) and v.is_finite()]
    both_nan = math.isnan(actual) and math.isnan(expected)
    return both_nan or math.isclose(actual, expected, rel_tol=1e-9, abs_tol=max(steps, default=1e-9))


def sorted_rows(rows: Iterable[Row]) -> list[Row]:
    def key(value: Any) -> str:
        try:
            return f"{float(value) + 0.0:.9g}"
        except (TypeError, ValueError):
            return str(value)

    return sorted(rows, key=lambda row: [key(value) for value in row])


def first_difference(actual: Sequence[Row], expected: Sequence[Row]) -> str | None:
    if len(actual) != len(expected):
        return f"{len(actual)} rows instead of {len(expected)}"
    for ours, theirs in zip(actual, expected, strict=True):
        if len(ours) != len(theirs) or not all(map(same_value, ours, theirs)):
            return f"{ours} instead of {theirs}"
    return None


def difference(sql: str, actual: Answer, expected: Answer) -> str | None:
    """None if they agree. Rows that tie in the query's ORDER BY, which must name output columns, may swap."""
    if first_difference(actual.rows, expected.rows) is None:
        return None
    if problem := first_difference(sorted_rows(actual.rows), sorted_rows(expected.rows)):
        return problem
    order = re.search(r"(?i)ORDER BY([^()]*)$", sql)
    names = [term.split()[0].rpartition(".")[2] for term in order[1].split(",")] if order else []
    if not set(names) <= set(expected.names):
        return "the rows are in another order"
    keys = [expected.names.index(name) for name in names]
    ours, theirs = ([tuple(row[key] for key in keys) for row in answer.rows] for answer in (actual, expected))
    return first_difference(ours, theirs)
