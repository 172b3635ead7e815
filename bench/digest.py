"""Stands in for answers that are too large to compare as Python's rows."""

import re

import duckdb
import pyarrow as pa

from bench.answers import Answer

MOST_ROWS = 200_000


def answer_or_digest(sql: str, table: pa.Table) -> Answer:
    """A digest covers every value exactly, and each row's place if the query ends with ORDER BY."""
    if table.num_rows <= MOST_ROWS:
        return Answer.from_arrow(table)
    if re.search(r"(?i)ORDER BY[^()]*$", sql):
        table = table.append_column("place", pa.arange(0, table.num_rows))
    return Answer.from_arrow(
        duckdb.from_arrow(table).aggregate("count(*) AS rows, sum(hash(*COLUMNS(*))) AS digest").to_arrow_table()
    )
