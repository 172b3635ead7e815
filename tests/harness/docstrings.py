"""The examples in the docstrings of the installed PySpark, to run against any Spark Connect server.

`python -m tests.harness.docstrings sc://HOST:PORT` runs them on Apache Spark and rewrites the list of those that fail.
"""

import doctest
import importlib
import re
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from tests.harness.cluster import ROOT, open_session

MODULES = ["dataframe", "column", "group", "window", "catalog", "readwriter", "functions.builtin"]
FAIL_ON_SPARK = ROOT / "tests" / "docstrings" / "fail_on_spark.txt"
# As PySpark's own tests run them.
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL

# What Hearth refuses by design, and how an example's code shows that it needs it.
REFUSED = {
    "Python on the server": r"udt?f\b|registerFunction|\.(map|apply)In[A-Z]|\.foreach",
    "streaming": r"readStream|writeStream",
    "VARIANT": r"(?i:variant)|parse_json",
    "TIME": r'\b((current|make|to|try_to)_time|time_diff|time_trunc|datetime\.time)\(|\.cast\("time"\)',
    "collations": r"\bcollat(e|ion)\b",
    "spatial types": r"\bst_[a-z]+\(",
    "ML": r"pyspark\.ml",
}
# These need the database `default` or the whole cache to themselves, so on Spark they are taken to pass.
NEEDS_WHOLE_SERVER = (
    r"(?s)(spark\.catalog\.|current_database|current_schema).*default|default.*spark\.catalog\.|clearCache"
)


def name_of(test: doctest.DocTest) -> str:
    return test.name.removeprefix("pyspark.sql.").replace(".builtin", "")


def live_examples(test: doctest.DocTest) -> list[doctest.Example]:
    return [example for example in test.examples if not example.options.get(doctest.SKIP)]


def is_refused(test: doctest.DocTest) -> bool:
    code = "".join(example.source for example in live_examples(test))
    return any(re.search(pattern, code) for pattern in REFUSED.values())


def find_docstrings() -> list[doctest.DocTest]:
    """Those that have an example to run, and need nothing that is refused."""
    modules = [importlib.import_module("pyspark.sql." + name) for name in MODULES]
    tests = [test for module in modules for test in doctest.DocTestFinder().find(module)]
    return [test for test in tests if live_examples(test) and not is_refused(test)]


def read_names(path: Path) -> list[str]:
    """The first word of each line that is no comment."""
    return [line.split()[0] for line in path.read_text().splitlines() if line and not line.startswith("#")]


def run_docstring(test: doctest.DocTest, spark: Any) -> str:
    """Returns the report of its failures, which is empty if all its examples pass."""
    report: list[str] = []
    test.globs["spark"] = spark
    doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(test, out=report.append)
    if "Temp" in (test.docstring or ""):
        for view in spark.catalog.listTables():
            spark.catalog.dropTempView(view.name)
    # An example that fails may not have undone its settings.
    if report:
        spark.sql("RESET")
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    return "".join(report)


def record_spark(url: str) -> None:
    spark = open_session(url)
    database = "docstrings_" + uuid.uuid4().hex[:8]
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(f"CREATE DATABASE {database} LOCATION '{folder}'")
        try:
            spark.catalog.setCurrentDatabase(database)
            for test in find_docstrings():
                if re.search(NEEDS_WHOLE_SERVER, "".join(e.source + e.want for e in live_examples(test))):
                    continue
                if report := run_docstring(test, spark):
                    print(report, flush=True)
                    failed.append(name_of(test))
        finally:
            spark.sql(f"DROP DATABASE {database} CASCADE")
    heading = f"# These fail on the Connect server of Spark {spark.version}, with two cores. They are not counted."
    FAIL_ON_SPARK.write_text("\n".join([heading, *failed, ""]))


if __name__ == "__main__":
    record_spark(sys.argv[1])
