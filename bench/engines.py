"""The engines that race, and the ways to ask them."""

import contextlib
import csv
import io
import math
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb
import pyspark
from pyspark.sql import SparkSession

from bench.answers import Answer
from bench.data import Dataset, environment
from tests.harness.cluster import Cluster, hearth, open_session
from tests.harness.databases import free_port

CORES = 2


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[], object], runs: int, patience: float = math.inf) -> float:
    """Starts no further run once they have taken `patience` seconds in all."""
    times: list[float] = []
    while len(times) < runs and sum(times) < patience:
        times.append(seconds(action))
    return statistics.median(times)


def open_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"threads": CORES, "autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    connection.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")  # As in Spark.
    return connection


@contextlib.contextmanager
def session_on(url: str) -> Iterator[SparkSession]:
    session = open_session(url)
    try:
        yield session
    finally:
        session.stop()


@contextlib.contextmanager
def start_hearth(workers: int = 1) -> Iterator[tuple[Cluster, SparkSession]]:
    with Cluster(workers, CORES // workers) as cluster, session_on(cluster.url) as session:
        yield cluster, session


@contextlib.contextmanager
def start_spark(url: str | None = None, jars: Sequence[Path] = ()) -> Iterator[SparkSession]:
    """A session on the Apache Spark at `url`, or on a new one at its default settings."""
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(session_on(url or stack.enter_context(_spark_server(jars))))
        yield session
        session.catalog.clearCache()


def _spark_server(jars: Sequence[Path]) -> contextlib.AbstractContextManager[str]:
    home, port = Path(pyspark.__file__).parent, free_port()
    env = {
        **os.environ,
        "JAVA_HOME": str(environment("java") / "lib" / "jvm"),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "TZ": "UTC",
    }
    env.pop("SPARK_CONNECT_MODE_ENABLED", None)
    command = [
        "bash", str(home / "bin" / "spark-submit"), f"--master=local[{CORES}]", "--driver-memory=8g",
        "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
        *([f"--driver-class-path={':'.join(str(jar.resolve()) for jar in jars)}"] if jars else []),
        "--conf=spark.ui.enabled=false", "--conf=spark.driver.host=127.0.0.1",
        "--conf=spark.connect.grpc.binding.address=127.0.0.1", f"--conf=spark.connect.grpc.binding.port={port}",
        "spark-internal",
    ]  # fmt: skip
    return _server(command, env, port)


@contextlib.contextmanager
def start_sail() -> Iterator[SparkSession]:
    port = free_port()
    command = [str(environment("sail") / "bin" / "sail"), "spark", "server", "--ip=127.0.0.1", f"--port={port}"]
    with _server(command, {**os.environ, "RUST_LOG": "error"}, port) as url, session_on(url) as session:
        yield session


@contextlib.contextmanager
def _server(command: list[str], env: dict[str, str], port: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder) / "log").open("w") as out:
        server = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise RuntimeError(f"The peer did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load_session(session: SparkSession, dataset: Dataset, cached: bool) -> None:
    for name, path in dataset.tables.items():
        session.read.parquet(str(path)).createOrReplaceTempView(name)
        if cached:
            session.sql(f"CACHE TABLE {name}")


def load_duckdb(
    connection: duckdb.DuckDBPyConnection, dataset: Dataset, cached: bool, compressed: bool = False
) -> None:
    if compressed:
        connection.execute("ATTACH ':memory:' AS compressed (COMPRESS); USE compressed")
    for name, path in dataset.tables.items():
        frame = connection.read_parquet(str(path))
        if cached:
            frame.to_table(name)
        else:
            frame.to_view(name)
    if compressed:
        connection.execute("CHECKPOINT")


def session_answers(session: SparkSession, dataset: Dataset, cached: bool) -> dict[str, Answer]:
    load_session(session, dataset, cached)
    return {query: Answer.from_arrow(session.sql(sql).toArrow()) for query, sql in dataset.queries.items()}


def embedded_answers(dataset: Dataset, cached: bool) -> dict[str, Answer]:
    """Runs all queries in one `hearth sql` process. The values are text."""
    marker = "next_answer"
    statements = [f"CACHE TABLE {name}" for name in dataset.tables if cached]
    for sql in dataset.queries.values():
        statements += [f"SELECT 1 AS {marker}", sql]
    tables = [f"--table={name}={path}" for name, path in dataset.tables.items()]
    output = hearth("sql", *tables, "--format=csv", input=";\n".join(statements), timeout=3600).stdout
    answers = {}
    for query, text in zip(dataset.queries, output.split(f"{marker}\n1\n")[1:], strict=True):
        names, *rows = csv.reader(io.StringIO(text))
        answers[query] = Answer(names, [tuple(row or [""]) for row in rows])
    return answers
