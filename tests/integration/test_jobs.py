"""hearth submit, jobs and cancel; and how PySpark follows and stops its queries."""

import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.cluster import BIN, hearth

ENDLESS = "SELECT sum(id % 7) FROM range(1000000000000)"


@pytest.fixture
def command(cluster):
    return lambda *args: hearth(*args, "--remote", cluster.url, check=False)


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "job.sql").write_text(text)
        return tmp_path / "job.sql"

    return write


def describe(command, job, *flags):
    done = command("jobs", job, "--format", "json", *flags)
    return done.returncode, json.loads(done.stdout)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_job_prints_its_rows_and_its_parameters_stay_text(command, script):
    file = script("CREATE TEMP VIEW v AS SELECT id FROM range(5);\nSELECT id, :note AS note FROM v WHERE id = :n")
    note = "a=b'); DROP VIEW v; -- ${x} :n"
    done = command("submit", file, "--param", "n=3", "--param", f"note={note}", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"id": 3, "note": note})
    job = done.stderr.split()[2].rstrip(".")
    _, row = describe(command, job)
    assert (row["name"], row["state"], row["done"], row["statements"]) == (str(file), "succeeded", 2, 2)


def test_each_result_is_shown_in_the_time_zone_of_its_statement(command, script):
    query = "SELECT array(timestamp_seconds(0)) AS t"
    file = script(f"{query}; SET TIME ZONE '-02:30'; {query}")
    lines = command("submit", file, "--conf", "spark.sql.session.timeZone=Asia/Tokyo", "--format", "csv").stdout
    assert lines.startswith("t\n[1970-01-01 09:00:00]\n") and lines.endswith("t\n[1969-12-31 21:30:00]\n")


def test_a_job_stops_at_its_first_failure(command, script):
    file = script("SELECT 1 AS n;\nSELECT :missing;\nSELECT 3")
    done = command("submit", file, "--format", "csv")
    assert (done.returncode, done.stdout) == (1, "n\n1\n")
    assert "UNBOUND_SQL_PARAMETER" in done.stderr and f"line 2 of {file}" in done.stderr
    code, row = describe(command, command("submit", file, "--detach").stdout.strip(), "--wait")
    assert (code, row["state"], row["done"]) == (1, "failed", 1) and "UNBOUND_SQL_PARAMETER" in row["error"]


def test_the_list_of_jobs_shows_no_password(command, script):
    job = command("submit", script("SELECT CAST('hunter2' AS INT) AS password"), "--detach").stdout.strip()
    error = describe(command, job, "--wait")[1]["error"]
    assert "CAST_INVALID_INPUT" in error and "hunter2" not in error


def test_a_detached_job_writes_a_table(command, script, spark, db, tmp_path):
    (tmp_path / "in.csv").write_text("n\n1\n2\n")
    file = script("SELECT id FROM range(3000000); CREATE TABLE IDENTIFIER(:name) USING parquet AS SELECT n FROM input")
    job = command("submit", file, "--detach", "--param", f"name={db}.t", "--table", f"input={tmp_path}/in.csv")
    code, row = describe(command, job.stdout.strip(), "--wait")
    assert (code, row["state"]) == (0, "succeeded")
    assert sorted(row.n for row in spark.table("t").collect()) == [1, 2]


def test_a_detached_job_outlives_its_client_until_it_is_cancelled(command, script, cluster):
    job = command("submit", script(f"SELECT 1; {ENDLESS}; SELECT 3"), "--detach").stdout.strip()
    eventually(lambda: describe(command, job)[1]["seconds"] > 1)
    assert describe(command, job)[1]["state"] == "running"
    assert job in hearth("jobs", "--state-dir", cluster.state_dir).stdout
    assert command("cancel", job).returncode == 0
    code, row = describe(command, job, "--wait")
    assert (code, row["state"], row["done"]) == (1, "cancelled", 1)
    eventually(lambda: hearth("cluster", "status", "--state-dir", cluster.state_dir).stdout.count("tasks 0") == 2)
    again = command("cancel", job)
    assert again.returncode == 1 and "already ended" in again.stderr


@pytest.mark.parametrize(("how", "code"), [("cancel", 1), (signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_attached_job_ends_with_its_client(command, script, cluster, how, code):
    args = [BIN / "hearth", "submit", script(f"SELECT 1; {ENDLESS}"), "--remote", cluster.url]
    with subprocess.Popen(args, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as client:
        job = client.stderr.readline().split()[2].rstrip(".")
        assert client.stderr.readline().startswith("1 row")
        if how == "cancel":
            command("cancel", job)
        else:
            client.send_signal(how)
        assert client.wait(timeout=20) == code
    assert describe(command, job, "--wait")[1]["state"] == "cancelled"


def test_what_is_wrong_is_named(command, script, cluster, tmp_path):
    for args, code, named in [
        (["cancel", "nothing"], 1, "no job nothing"),
        (["jobs", "nothing"], 1, "no job nothing"),
        (["submit", "no-such.sql"], 1, "no-such.sql"),
        (["submit", script("SELECT 1"), "--param", "n"], 1, "NAME=VALUE"),
        (["submit"], 2, "FILE"),
        (["jobs", "--wait"], 2, "ID"),
    ]:
        done = command(*args)
        assert done.returncode == code and named in done.stderr, args
    nowhere = hearth("jobs", check=False, env={**os.environ, "XDG_STATE_HOME": str(tmp_path)})
    assert nowhere.returncode == 1 and "hearth cluster start" in nowhere.stderr
    assert "token" in hearth("jobs", "--remote", cluster.url + "0", check=False).stderr


def test_progress_handlers_see_a_query_advance_and_interrupt_all_stops_it(spark):
    seen, advanced = [], threading.Event()

    def handler(stages, inflight_tasks, operation_id, done):
        seen.append((sum(stage.num_completed_tasks for stage in stages), inflight_tasks, operation_id, done))
        assert all(stage.num_completed_tasks <= stage.num_tasks for stage in stages)
        if len({finished for finished, *_ in seen if finished}) > 1:
            advanced.set()

    spark.registerProgressHandler(handler)
    with ThreadPoolExecutor() as pool:
        query = pool.submit(spark.range(0, 10**12, 1, 20000).selectExpr("sum(id % 7)").collect)
        try:
            assert advanced.wait(30), seen
            _, running, operation, done = seen[-1]
        finally:
            stopped = spark.interruptAll()
        assert "OPERATION_CANCELED" in str(query.exception(20))
    assert (running, [operation], done, seen[-1][3]) == (2, stopped, False, True)


def test_a_tag_interrupts_only_its_queries(spark):
    def run(tag):
        spark.addTag(tag)
        return spark.range(10**12).selectExpr("sum(id % 7)").collect()

    with ThreadPoolExecutor() as pool:
        first, second = pool.submit(run, "first"), pool.submit(run, "second")
        try:
            eventually(lambda: spark.interruptTag("first"))
            assert "OPERATION_CANCELED" in str(first.exception(20)) and second.running()
        finally:
            while not (first.done() and second.done()):
                spark.interruptAll()
