"""Many users on one cluster: taking turns, time limits, cancelling, and what a session may hold."""

import contextlib
import time
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.sql.connect import proto as pb
from support import rows

from tests.harness.cluster import Cluster, process_status
from tests.integration.test_daemons import lone_master
from tests.integration.test_protocol import ENDLESS, MANY_ROWS, Client, eventually, failure, first_column

# Each has morsels that would run for minutes.
RUNAWAYS = {
    "range": "SELECT sum(id % 7) FROM range(1000000000000000)",
    "exploding join": "SELECT sum(a.id ^ b.id) FROM range(3000000) a JOIN range(3000000) b ON a.id % 2 = b.id % 2",
    "join that finds nothing": "SELECT count(*) FROM range(3000000) a JOIN range(3000000) b ON a.id ^ b.id < 0",
    "generators": """SELECT sum(x ^ y ^ id) FROM range(100) LATERAL VIEW explode(sequence(1, 100000)) AS x
        LATERAL VIEW explode(sequence(1, 100000)) AS y""",
    "ordered aggregate": "SELECT last(id), sum(id % 7) FROM range(1000000000000)",
    "sort": "SELECT id FROM range(1000000000000) ORDER BY hash(id)",
    "window": """SELECT sum(size(m)) FROM (SELECT collect_set(id % 3) OVER (ORDER BY id ROWS 300000 PRECEDING) AS m
        FROM range(1000000))""",
}


@pytest.fixture(scope="module")
def one_core():
    with Cluster(workers=1, cores=1, memory="256m") as cluster:
        yield cluster


@contextlib.contextmanager
def running(cluster, *queries):
    client = Client(cluster.url)
    try:
        calls = [client.execute(sql, operation=str(number)) for number, sql in enumerate(queries)]
        assert eventually(lambda: worker_of(cluster)["running_tasks"] > 0)
        yield calls
    finally:
        client.close()


def worker_of(cluster):
    return cluster.status()["workers"][0]


def is_idle(cluster):
    worker = worker_of(cluster)
    return worker["running_tasks"] == 0 and worker["memory_bytes"] < 16 << 20


def answer(url, sql):
    return first_column(Client(url).execute(sql))


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_lets_others_pass_and_goes_when_cancelled(one_core, name):
    with running(one_core, RUNAWAYS[name]):
        time.sleep(0.3)
        assert answer(one_core.url, "SELECT count(DISTINCT id % 1000) FROM range(1000000)") == [1000]
        assert worker_of(one_core)["running_tasks"] == 1
    assert eventually(lambda: is_idle(one_core))


def test_one_session_cannot_take_every_place(one_core):
    with running(one_core, *[ENDLESS] * 20):
        # 256 MB make eight places, of which two are kept for sessions that have nothing running.
        assert eventually(lambda: worker_of(one_core)["running_tasks"] == 6)
        assert answer(one_core.url, "SELECT sum(id) FROM range(5)") == [10]
        assert worker_of(one_core)["running_tasks"] == 6
    assert eventually(lambda: is_idle(one_core))


def test_the_queue_has_an_end(one_core):
    with contextlib.closing(Client(one_core.url)) as first, contextlib.closing(Client(one_core.url)) as second:
        # As PySpark's do, the calls name the session that they saw, so that a late one cannot open it again.
        seen = {client: list(client.execute("SELECT 1"))[0].server_side_session_id for client in (first, second)}
        calls = [
            client.execute(ENDLESS, operation=str(n), client_observed_server_side_session_id=seen[client])
            for n in range(510)
            for client in (first, second)
        ]
        assert eventually(lambda: any(call.done() for call in calls), seconds=50)
        assert "TOO_MANY_QUERIES" in next(call for call in calls if call.done()).details()
    assert eventually(lambda: is_idle(one_core))
    assert answer(one_core.url, "SELECT sum(id) FROM range(5)") == [10]


def test_a_query_ends_at_its_time_limit(one_core, connect):
    spark = connect(url=one_core.url)
    with pytest.raises(PySparkException, match="with its unit"):
        spark.conf.set("hearth.query.timeout", "5")
    spark.conf.set("hearth.query.timeout", "300ms")
    with pytest.raises(PySparkException, match="300ms that hearth.query.timeout allows") as caught:
        spark.sql(ENDLESS).collect()
    assert caught.value.getCondition() == "QUERY_TIMEOUT"
    assert eventually(lambda: is_idle(one_core))
    spark.conf.unset("hearth.query.timeout")
    assert rows(spark.sql("SELECT state FROM system.queries WHERE error LIKE '%QUERY_TIMEOUT%'")) == [("failed",)]


def test_the_time_limit_spares_a_slow_reader(one_core):
    client = Client(one_core.url)
    list(client.execute("SET hearth.query.timeout=2s", operation="set"))
    call = client.execute(MANY_ROWS.format(300_000))
    first = next(response for response in call if response.HasField("arrow_batch"))
    time.sleep(2.3)
    assert len(first_column([first, *call])) == 300_000


def test_the_greediest_query_fails_and_not_a_bystander(one_core):
    greedy = "SELECT size(collect_list(repeat(string(id), 20))) FROM range(1000000000)"
    modest = "SELECT count(*) FROM (SELECT DISTINCT hash(id) % 2, string(id) FROM range(200000))"
    with ThreadPoolExecutor(1) as thread:
        failures = thread.submit(lambda: [failure(Client(one_core.url).execute(greedy)) for _ in range(2)])
        while not failures.done():
            assert answer(one_core.url, modest) == [200_000]
    assert all("UNABLE_TO_ACQUIRE_MEMORY" in text for text in failures.result())


def test_queries_that_each_fill_the_memory_all_succeed(one_core):
    sql = """WITH t AS (SELECT DISTINCT concat(repeat('x', 20), string(id)) AS s FROM range(400000))
        SELECT count(*) FROM t a JOIN t b ON a.s = b.s JOIN t c ON b.s = c.s"""
    with ThreadPoolExecutor(10) as threads:
        assert list(threads.map(lambda _: answer(one_core.url, sql), range(10))) == [[400_000]] * 10


def test_a_cancelled_analysis_stops_reading(one_core, tmp_path):
    (tmp_path / "0.csv").write_text("1,2.5,2020-01-01\n" * 1_000_000)
    for number in range(1, 3000):
        (tmp_path / f"{number}.csv").symlink_to(tmp_path / "0.csv")
    source = {"format": "csv", "paths": [str(tmp_path)], "options": {"inferSchema": "true"}}
    client, master = Client(one_core.url), one_core.status()["master"]["pid"]
    request = pb.AnalyzePlanRequest(
        session_id=client.session, schema={"plan": {"root": {"read": {"data_source": source}}}}
    )

    def is_reading():
        before = process_status(master, "rchar", file="io")
        time.sleep(0.2)
        return process_status(master, "rchar", file="io") > before + 100_000

    call = client.stub.AnalyzePlan.future(request, **client.options)
    assert eventually(is_reading)
    assert call.cancel()
    assert eventually(lambda: not is_reading())


def test_the_rows_of_a_client_that_stops_reading_are_dropped(tmp_path):
    with lone_master(tmp_path, "--session-timeout", "0.5") as (_, url):
        client = Client(url)
        table = pa.table({"text": ["x" * 1000] * 60_000})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write(table)
        call = client.execute(pb.Relation(local_relation={"data": sink.getvalue().to_pybytes()}))
        next(call)
        time.sleep(1.5)
        assert "stopped reading" in failure(call)


def upload(client, name, size):
    data = b"x" * size
    artifact = {"name": f"cache/{name}", "data": {"data": data, "crc": zlib.crc32(data)}}
    request = pb.AddArtifactsRequest(session_id=client.session, batch={"artifacts": [artifact]})
    try:
        client.stub.AddArtifacts(iter([request]), **client.options)
    except grpc.RpcError as error:
        return error.details()
    return "kept"


def test_uploads_are_limited_for_each_session_and_in_all(tmp_path):
    with lone_master(tmp_path, "--upload-memory", "8m") as (_, url):
        first, second, third = Client(url), Client(url), Client(url)
        assert "One upload may carry at most 4 MB" in upload(first, "a", 5 << 20)
        assert upload(first, "a", 3 << 20) == upload(second, "a", 3 << 20) == "kept"
        assert "4 MB of uploaded and checkpointed rows for one session" in upload(first, "b", 3 << 19)
        assert "8 MB of uploaded and checkpointed rows for all sessions" in upload(third, "a", 3 << 20)
        first.close()
        assert eventually(lambda: upload(third, "a", 3 << 20) == "kept")


def test_sessions_are_limited(tmp_path):
    with lone_master(tmp_path) as (_, url):
        client = Client(url)

        def open_session(name):
            return client.stub.Config.future(pb.ConfigRequest(session_id=name), **client.options)

        for _ in range(20):
            assert not any(call.exception() for call in [open_session(str(uuid.uuid4())) for _ in range(499)])
        assert not any(open_session(name).exception() for name in [client.session, *map(str, range(19))])
        assert "10000 open sessions" in open_session("one more").exception().details()
        client.close()
        assert open_session("one more").exception() is None
