"""Reads and runs .test files, whose format tests/README.md describes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Mode:
    """One way to run a file. All must give the same answers."""

    settings: dict[str, str] = field(default_factory=dict)
    cached: bool = False
    two_workers: bool = False


MODES = {
    "default": Mode(),
    "no_rewrites": Mode({"hearth.optimizer.enabled": "false"}),
    "tiny_batches": Mode(
        {"spark.sql.inMemoryColumnarStorage.batchSize": "2", "spark.sql.inMemoryColumnarStorage.compressed": "false"},
        cached=True,
    ),
    "cached": Mode(cached=True),
    "two_workers": Mode(
        {
            "spark.sql.autoBroadcastJoinThreshold": "-1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.shuffle.partitions": "3",
        },
        two_workers=True,
    ),
}

_HEADER = re.compile(
    r"statement ok|(?:statement|query) error (?P<error>\S+)|query (?P<columns>[A-Z]+)(?P<sort> rowsort)?"
)
_CREATE = re.compile(
    r"(?i)CREATE\s+(?:OR\s+REPLACE\s+)?(?:(?:TEMP\w*\s+)?VIEW|TABLE)\s+(?:IF\s+NOT\s+EXISTS\s+)?([\w.]+)"
)


@dataclass(frozen=True)
class Record:
    line: int
    sql: str
    expected: list[str]  # Rows, or parts of an error's message.
    error: str | None
    columns: int  # 0 if the rows do not matter.
    rowsort: bool


class Script:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.modes = list(MODES)
        self.records: list[Record] = []
        block: list[str] = []
        for number, line in enumerate([*path.read_text(encoding="utf-8").split("\n"), ""], 1):
            if line and (block or not line.startswith("#")):
                block.append(line)
            elif block:
                self._add(number - len(block), block[0].strip(), block[1:])
                block = []

    def _add(self, line: int, header: str, body: list[str]) -> None:
        if header.startswith("modes ") and not body and set(header.split()[1:]) <= set(MODES):
            self.modes = header.split()[1:]
            return
        match = _HEADER.fullmatch(header)
        if not match or not body:
            raise ValueError(f"{self.path}:{line}: cannot read the record that starts with `{header}`")
        end = body.index("----") if "----" in body else len(body)
        columns = len(match["columns"] or "")
        self.records.append(
            Record(line, "\n".join(body[:end]), body[end + 1 :], match["error"], columns, bool(match["sort"]))
        )

    def run(self, spark: SparkSession, mode: Mode, folder: Path) -> list[str]:
        """Returns a description of each record that failed."""
        for key, value in mode.settings.items():
            spark.conf.set(key, value)
        failures = []
        for record in self.records:
            sql = record.sql.replace("__TEST_DIR__", str(folder))
            if problem := _check(spark, record, sql, mode):
                failures.append(f"{self.path}:{record.line}\n{sql}\n{problem}")
        return failures

    def changes_catalog(self) -> bool:
        return any(re.match(r"(?i)CREATE\s+(?!(OR\s+REPLACE\s+)?TEMP)", record.sql) for record in self.records)


def empty_catalog(spark: SparkSession) -> None:
    spark.sql("USE default")
    for database in spark.catalog.listDatabases():
        if database.name != "default":
            spark.sql(f"DROP DATABASE `{database.name}` CASCADE")
    for table in spark.catalog.listTables():
        spark.sql(f"DROP {'VIEW' if table.isTemporary or table.tableType == 'VIEW' else 'TABLE'} `{table.name}`")
    for table in spark.catalog.listTables("global_temp"):
        spark.catalog.dropGlobalTempView(table.name)


def _rows(spark: SparkSession, sql: str, columns: int) -> list[str]:
    frame = spark.sql(sql)
    if columns == 0:
        frame.collect()
        return []
    names = [f"c{index}" for index in range(columns)]
    texts = frame.toDF(*names).selectExpr(*(f"CAST({name} AS STRING)" for name in names))
    return ["\t".join(map(_cell, row)) for row in texts.collect()]


def _cell(text: str | None) -> str:
    return "NULL" if text is None else text.replace("\n", "\\n").replace("\t", "\\t") or "(empty)"


def _check(spark: SparkSession, record: Record, sql: str, mode: Mode) -> str | None:
    try:
        actual = _rows(spark, sql, record.columns)
        if mode.cached and not record.error and (created := _CREATE.match(sql)):
            spark.sql(f"CACHE LAZY TABLE {created[1]}")
    except PySparkException as error:
        has_class = f"{error.getCondition()}.".startswith(f"{record.error}.")
        if record.error and has_class and all(part in str(error) for part in record.expected):
            return None
        return f"failed with: {str(error)[:600]}"
    if record.error:
        return f"succeeded, but should fail with {record.error}"
    order = sorted if record.rowsort else list
    if order(actual) == order(record.expected):
        return None
    return "\n".join(["expected:", *order(record.expected), "but got:", *order(actual)[:50]])
