"""The history, as the console's API, the metrics and the system tables give it, and who may see it."""

import os
import re
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.errors import PySparkException
from support import one, rows

from tests.harness.cluster import hearth
from tests.harness.console import ENDLESS_QUERY, Console, wait_for

TABLES = ["workers", "sessions", "queries", "plans", "stages", "tasks", "cached_tables", "cached_columns", "advice"]


@pytest.fixture
def console(cluster):
    return Console(cluster)


@pytest.fixture
def spark(connect, cluster):
    return connect(url=cluster.url)


def unique(sql):
    return f"{sql} -- {uuid.uuid4()}"


def sign_in(console):
    response = console.request(f"/?token={console.token}")
    assert response.status == 200 and "<title>Hearth</title>" in response.text
    cookie, *attributes = response.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes) and console.token not in cookie
    return {"Cookie": f"other=1; {cookie}"}


@pytest.mark.parametrize("path", ["/", "/console.js", "/metrics", "/api/queries", "/api/queries/1", "/nothing"])
def test_only_health_checks_are_open(console, path):
    assert [console.request(check).status for check in ("/healthz", "/readyz")] == [200, 200]
    name = sign_in(console)["Cookie"].split("; ")[1].split("=")[0]
    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer 0"}, {"Cookie": f"{name}=0"}):
        assert console.request(path, headers).status == 401
    assert console.request(f"{path}?token={console.token}0").status == 401


def test_the_printed_url_signs_in_under_a_loopback_name_only(console, cluster):
    assert console.url in hearth("cluster", "status", "--state-dir", cluster.state_dir).stdout
    assert console.request("/api/workers", sign_in(console)).status == 200
    for host, status in [("localhost:9", 200), ("[::1]", 200), ("other.invalid", 403), ("localhost.invalid:80", 403)]:
        assert console.request("/api/workers", {**console.bearer, "Host": host}).status == status


def test_bad_requests_get_errors(console):
    for path in ("/api/nothing", "/api/queries/x", "/api/queries/999999999", "/../token", "/api/"):
        assert console.request(path, console.bearer).status == 404
    assert console.request("/api/queries", console.bearer, "DELETE").status == 405
    assert console.request("/api/queries/0/cancel", console.bearer, "POST").status == 409
    with socket.create_connection(tuple(console.host.split(":"))) as connection:
        connection.sendall(b"\xff\x00 nonsense\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_the_api_and_the_system_tables_agree(console, spark):
    spark.sql("CACHE TABLE few AS SELECT id FROM range(10)")
    for table in TABLES:
        frame = spark.table(f"system.{table}")
        assert frame.count() > 0 or table == "advice"
        assert all(set(row) == set(frame.columns) for row in console.api(table))
    workers = [(worker["id"], worker["state"], worker["cores"]) for worker in console.api("workers")]
    assert workers == rows(spark.sql("SELECT id, state, cores FROM system.workers"))
    assert workers == [(1, "alive", 1), (2, "alive", 1)]


def test_runs_of_one_query_share_a_signature_and_differ_in_cache_state(console, spark, tmp_path):
    spark.range(0, 1000, 1, 2).write.parquet(str(tmp_path / "t"))
    spark.read.parquet(str(tmp_path / "t")).createTempView("t")
    query = unique("SELECT id % 7, count(*) FROM t GROUP BY 1")
    spark.sql(query).collect()
    spark.catalog.cacheTable("t")
    spark.sql(query).collect()
    spark.sql(query).collect()
    runs = console.runs_of(query)
    assert [(run["cache"], run["rows"], run["tables"], run["source_bytes"] > 0) for run in runs] == [
        ("missed", 7, ["t"], True),
        ("filled", 7, ["t"], True),
        ("hit", 7, ["t"], False),
    ]
    assert len({run["signature"] for run in runs}) == 1


def test_a_query_has_its_stages_tasks_and_plan(console, spark):
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    query = unique("SELECT count(*) FROM range(0, 300000, 1, 4) a JOIN range(0, 200000, 1, 4) b ON a.id = b.id")
    assert one(spark.sql(query)) == 200_000
    (run,) = console.runs_of(query)
    details = console.api(f"queries/{run['id']}")
    assert run["shuffled_bytes"] == sum(task["shuffled_bytes"] for task in details["tasks"]) > 0
    assert [stage["output"] for stage in details["stages"]].count("shuffle") == 2
    assert {task["worker"] for task in details["tasks"]} == {1, 2}
    assert all(0 < task["start_ms"] + task["duration_ms"] <= run["duration_ms"] for task in details["tasks"])
    assert re.search(r"Join .*rows=200000, time=", details["plans"][0]["plan"])


def test_only_the_consoles_own_page_or_the_token_cancels(console, spark):
    query, cookie = unique(ENDLESS_QUERY), sign_in(console)
    own = {**cookie, "Origin": f"http://{console.host}", "X-Hearth-Console": "1"}
    with ThreadPoolExecutor() as pool:
        result = pool.submit(spark.sql(query).collect)
        try:
            path = f"/api/queries/{wait_for(lambda: console.runs_of(query))[0]['id']}/cancel"
            assert console.request(path, own).status == 405
            for headers in (cookie, {**own, "Origin": "http://127.0.0.1:1"}, {**own, "X-Hearth-Console": ""}):
                assert console.request(path, headers, "POST").status == 403
            assert console.runs_of(query)[0]["state"] == "running"
            assert console.request(path, own, "POST").status == 202
            assert "OPERATION_CANCELED" in str(result.exception(timeout=60))
        finally:
            spark.interruptAll()
    wait_for(lambda: console.runs_of(query)[0]["state"] == "cancelled")
    wait_for(lambda: not any(worker["running_tasks"] for worker in console.api("workers")))


def test_secrets_are_never_recorded(console, spark):
    spark.conf.set("my.password", "hunter2")
    for statement in [
        "SET fs.s3a.secret.key=hunter2",
        "SELECT 'hunter2' AS password",
        "SELECT concat(id, '${my.password}') FROM range(3)",
        "SELECT CAST('${my.password}' AS INT)",
        "SELECT 'mysql://root:hunter2@host'",
        "SELECT aes_encrypt('x', 'hunter2hunter2!!')",
        "CREATE TABLE t USING jdbc OPTIONS (url 'jdbc:none:', password 'hunter2')",
        "CREATE USER ann WITH PASSWORD hunter2",
    ]:
        try:
            spark.sql(statement).collect()
        except PySparkException:
            pass
    spark.createDataFrame([("a",), ("b",)], "password STRING").cache().where("password = 'hunter2'").collect()
    everything = str([console.api(table) for table in TABLES])
    assert "hunter2" not in everything
    assert "CREATE TABLE t USING jdbc OPTIONS *********(redacted)" in everything
    assert "'my.password': '*********(redacted)'" in everything


def test_the_history_is_bounded_and_the_metrics_go_on_counting(start_cluster):
    cluster = start_cluster(workers=1)
    console = Console(cluster)
    script = "SELECT 1;" * 519 + f"SELECT '{'界' * 10000}'; SELECT nothing"
    assert hearth("sql", "--remote", cluster.url, input=script, check=False).returncode == 1
    queries = console.api("queries")
    assert len(queries) == 500 and queries[-1]["error"].startswith("[UNRESOLVED_COLUMN")
    assert len(queries[-2]["text"]) < 6000 and queries[-2]["text"].endswith("界...")
    lines = console.request("/metrics", console.bearer).text.splitlines()
    assert all(re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+(\{\w+="[\w ]+"\})? [\d.e-]+', line) for line in lines)
    assert {'hearth_queries_total{state="finished"} 520', 'hearth_queries_total{state="failed"} 1'} <= set(lines)

    os.kill(cluster.status()["workers"][0]["pid"], signal.SIGKILL)
    wait_for(lambda: console.request("/readyz").status == 503)
    assert console.request("/healthz").status == 200
    assert [worker["state"] for worker in console.api("workers")] == ["lost"]


def test_a_console_port_that_is_taken_is_named(console, tmp_path):
    port = console.host.split(":")[1]
    done = hearth("cluster", "start", "--state-dir", tmp_path, "--port", 0, "--console-port", port, check=False)
    hearth("cluster", "stop", "--state-dir", tmp_path)
    assert done.returncode == 1 and f"The console cannot listen on port {port}" in done.stderr
