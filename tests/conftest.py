"""Fixtures for all tests: real clusters, a fresh session for each test, and throw-away database servers."""

import contextlib
import os
import socket
import time
import uuid
from pathlib import Path

import pytest

from tests.harness import databases, sanitizers
from tests.harness.cluster import Cluster, open_session
from tests.harness.fleet import Fleet

# PySpark turns timestamps into datetimes in the client's own zone, so pin that zone.
os.environ["TZ"] = "UTC"
time.tzset()
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests empty caches and catalogs, so they must not reach a cluster that the user works with.
for variable in ("SPARK_REMOTE", "HEARTH_TOKEN"):
    os.environ.pop(variable, None)

TESTS = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--remote", help="a Spark Connect server on this machine to test instead of the shared clusters")
    parser.addoption("--seeds", default="0-1", help="the range of seeds for the property test, such as 100-199")
    parser.addoption("--faults", type=int, default=6, help="how many faults the fault injection test makes")
    parser.addoption("--fuzz", type=int, metavar="SECONDS", help="how long the fuzzers search")


def pytest_collection_modifyitems(items):
    lines = (TESTS / "acceptance" / "expected_failures.txt").read_text().splitlines()
    reasons = dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))
    for item in items:
        reason = reasons.get(f"{item.path.name}::{item.name}")
        if reason and item.path.parent.name == "acceptance" and not item.config.getoption("remote"):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory):
    """Their folder. It outlasts the shared clusters, which report their leaks as they stop."""
    folder = tmp_path_factory.mktemp("sanitizers")
    sanitizers.send_reports_to(folder)
    yield folder
    sanitizers.fail_on_reports(folder)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports):
    yield
    sanitizers.fail_on_reports(sanitizer_reports)


@pytest.fixture(scope="session")
def cluster():
    """Two one-core workers that all tests share. A test that harms a cluster uses start_cluster."""
    with Cluster(workers=2) as running:
        yield running


@pytest.fixture(scope="session")
def remote(request):
    """The address of the shared cluster."""
    return request.config.getoption("remote") or request.getfixturevalue("cluster").url


@pytest.fixture(scope="session")
def one_worker_remote(request):
    """The address of a shared cluster with one two-core worker."""
    if url := request.config.getoption("remote"):
        yield url
        return
    with Cluster(workers=1, cores=2) as running:
        yield running.url


@pytest.fixture
def closed_port():
    """A port on loopback that is this test's own, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def start_cluster():
    """Starts clusters for this test alone, from the arguments of Cluster."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(**options))


@pytest.fixture
def daemons(tmp_path):
    """Starts a master and workers one by one, for this test alone."""
    with Fleet(tmp_path / "daemons") as started:
        yield started


@pytest.fixture
def connect(request, start_cluster):
    """Opens sessions, by default on the shared cluster. They end before the test's own clusters do."""
    with contextlib.ExitStack() as stack:

        def close(session):
            if not session.is_stopped:
                session.catalog.clearCache()
                session.stop()

        def open_one(builder=None, url=None):
            session = open_session(url or request.getfixturevalue("remote"), builder)
            stack.callback(close, session)
            return session

        yield open_one


@pytest.fixture
def spark(connect):
    session = connect()
    # PySpark's functions use the active session, which may else be one that an earlier test left on a dead cluster.
    type(session)._active_session.session = session
    return session


@pytest.fixture
def db(spark, tmp_path):
    """A new catalog database, made current for the test and dropped afterwards."""
    name = "db_" + uuid.uuid4().hex[:12]
    spark.sql(f"CREATE DATABASE {name} LOCATION '{tmp_path / 'warehouse'}'")
    spark.sql(f"USE {name}")
    yield name
    spark.sql("USE default")
    spark.sql(f"DROP DATABASE IF EXISTS {name} CASCADE")


@pytest.fixture(scope="session")
def mariadb_server():
    """MySQL or MariaDB, whichever is on PATH."""
    with databases.MySql() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    with databases.Postgres() as server:
        yield server


@pytest.fixture
def mysql(mariadb_server):
    """A database with no tables, reached through a jdbc:mysql: URL."""
    return mariadb_server.database()


@pytest.fixture
def postgres(postgres_server):
    """An empty PostgreSQL database."""
    return postgres_server.database()


@pytest.fixture(params=["mysql", "postgres"])
def source(request):
    """An empty database of each kind in turn."""
    return request.getfixturevalue(request.param)
