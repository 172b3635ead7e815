"""Each docstring of PySpark whose examples pass on Spark, and need nothing that Hearth refuses, passes here."""

from pathlib import Path

import pytest

from tests.harness import docstrings
from tests.harness.cluster import Cluster, open_session

EXPECTED_FAILURES = docstrings.read_names(Path(__file__).with_name("expected_failures.txt"))


def counted():
    left_out = docstrings.read_names(docstrings.FAIL_ON_SPARK)
    for test in docstrings.find_docstrings():
        name = docstrings.name_of(test)
        if name not in left_out:
            yield pytest.param(test, id=name, marks=[pytest.mark.xfail(strict=True)] * (name in EXPECTED_FAILURES))


@pytest.fixture(scope="module")
def session():
    """On a cluster of its own, as the examples list the catalog."""
    with Cluster(workers=1, cores=2) as cluster:
        spark = open_session(cluster.url)
        yield spark
        spark.stop()


@pytest.mark.parametrize("test", list(counted()))
def test_docstring(session, test):
    if report := docstrings.run_docstring(test, session):
        pytest.fail(report, pytrace=False)
