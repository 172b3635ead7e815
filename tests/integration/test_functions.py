"""The examples in docs/functions.md, which a unit test keeps in step with the registry, and deep nesting."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
ROWS = "VALUES (1, 10), (2, 20), (6, 30) AS t(x, y)"


def families():
    for section in PAGE.read_text().split("\n## ")[1:]:
        title = section.partition("\n")[0]
        cells = re.findall(r"^\| `.* \| `(.*)` \| `(.*)` \|$", section, re.MULTILINE)
        yield pytest.param(title, [[cell.replace("\\|", "|") for cell in row] for row in cells], id=title)


def run(spark, title, example):
    is_window = title == "Window functions"
    over_rows = is_window or "aggregates" in title.lower() or title == "Percentiles"
    query = f"SELECT CAST({example}{' OVER (ORDER BY x)' * is_window} AS STRING){f' FROM {ROWS}' * over_rows}"
    values = [row[0] for row in spark.sql(query + " ORDER BY x" * is_window).collect()]
    if is_window:
        return f"[{', '.join(value or 'null' for value in values)}]"
    return "NULL" if values == [None] else "\n".join(values)


@pytest.mark.parametrize(("title", "examples"), list(families()))
def test_examples_give_what_the_page_says(spark, title, examples):
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert examples
    assert [[example, run(spark, title, example)] for example, _ in examples] == examples


def test_an_operand_that_is_used_twice_does_not_double_the_work_at_each_level(spark):
    nested = "id"
    for value in range(1, 61):
        nested = f"nullif({nested}, {value})"
    assert spark.sql(f"SELECT count({nested}) FROM range(100)").first()[0] == 40
