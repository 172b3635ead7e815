"""The Spark Connect protocol, spoken directly: its fields, the token, reattaching, interrupts and limits."""

import subprocess
import sys
import time
import uuid
from pathlib import Path

import grpc
import pyarrow as pa
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import FieldDescriptor
from pyspark.sql.connect import proto as pb
from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub

from tests.harness.cluster import ROOT
from tests.harness.fleet import wait_until
from tests.harness.sanitizers import SANITIZED

CALLS = ["ExecutePlan", "AnalyzePlan", "Config", "AddArtifacts", "ArtifactStatuses", "Interrupt", "ReleaseExecute",
         "ReleaseSession"]  # fmt: skip
ROOTS = [call + side for call in CALLS for side in ("Request", "Response")]
ROOTS += ["ReattachExecuteRequest", "Relation", "Command"]
MANY_ROWS = "SELECT id, repeat('x', 100) FROM range(0, {}, 1, 4)"
ENDLESS = "SELECT sum(id % 7) FROM range(1000000000000)"


def assert_same_fields(ours, sparks, seen):
    if (ours.full_name, sparks.full_name) in seen:
        return
    seen.add((ours.full_name, sparks.full_name))
    for field in ours.fields:
        theirs = sparks.fields_by_number[field.number]
        assert (field.name, field.is_repeated) == (theirs.name, theirs.is_repeated), field.full_name
        if field.type == FieldDescriptor.TYPE_BYTES and theirs.message_type:
            continue  # A message that is read later, or never.
        assert field.type == theirs.type, field.full_name
        assert field.has_presence == theirs.has_presence or sparks.GetOptions().map_entry, field.full_name
        if field.enum_type:
            assert [(v.name, v.number) for v in field.enum_type.values] == [
                (v.name, v.number) for v in theirs.enum_type.values
            ]
        if field.message_type:
            assert_same_fields(field.message_type, theirs.message_type, seen)


def test_our_fields_are_those_of_pyspark(tmp_path):
    files = [path.relative_to(ROOT) for path in (ROOT / "proto" / "connect").glob("*.proto")]
    protoc = Path(sys.prefix) / "bin" / "protoc"
    subprocess.run([protoc, "-I.", "--include_imports", f"-o{tmp_path}/set", *files], cwd=ROOT, check=True)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        pool.Add(file)
    seen = set()
    for name in ROOTS:
        assert_same_fields(pool.FindMessageTypeByName("spark.connect." + name), getattr(pb, name).DESCRIPTOR, seen)
    assert len(seen) > 150


class Client:
    """One session, without PySpark's retries and background calls."""

    def __init__(self, url):
        address, token = url.removeprefix("sc://").split("/;token=")
        self.channel = grpc.insecure_channel(address, options=[("grpc.max_receive_message_length", -1)])
        self.stub = SparkConnectServiceStub(self.channel)
        self.options = {"metadata": [("authorization", "Bearer " + token)], "timeout": 600 if SANITIZED else 60}
        self.session = str(uuid.uuid4())

    def execute(self, plan, operation="op", **fields):
        root = pb.Relation(sql=pb.SQL(query=plan)) if isinstance(plan, str) else plan
        request = pb.ExecutePlanRequest(session_id=self.session, operation_id=operation, plan={"root": root}, **fields)
        request.request_options.add().reattach_options.reattachable = True
        return self.stub.ExecutePlan(request, **self.options)

    def reattach(self, after=None):
        request = pb.ReattachExecuteRequest(session_id=self.session, operation_id="op", last_response_id=after)
        return self.stub.ReattachExecute(request, **self.options)

    def release(self, **what):
        request = pb.ReleaseExecuteRequest(session_id=self.session, operation_id="op", **what)
        return self.stub.ReleaseExecute(request, **self.options)

    def interrupt(self, **what):
        request = pb.InterruptRequest(session_id=self.session, **what)
        return list(self.stub.Interrupt(request, **self.options).interrupted_ids)

    def close(self):
        self.stub.ReleaseSession(pb.ReleaseSessionRequest(session_id=self.session), **self.options)


@pytest.fixture
def client(cluster):
    opened = Client(cluster.url)
    yield opened
    opened.close()


def first_column(responses):
    tables = [pa.ipc.open_stream(r.arrow_batch.data).read_all() for r in responses if r.HasField("arrow_batch")]
    return pa.concat_tables(tables)[0].to_pylist()


def eventually(attempt, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return result


def failure(responses):
    with pytest.raises(grpc.RpcError) as caught:
        list(responses)
    assert caught.value.code() == grpc.StatusCode.INTERNAL
    return caught.value.details()


@pytest.mark.parametrize("metadata", [[], [("authorization", "Bearer wrong")], [("authorization", "Bearer ")]])
def test_every_call_needs_the_token(client, metadata):
    methods = pb.base_pb2.DESCRIPTOR.services_by_name["SparkConnectService"].methods
    unserved = {"FetchErrorDetails", "CloneSession"}
    paths = [f"/spark.connect.SparkConnectService/{m.name}" for m in methods if m.name not in unserved]
    for path in [*paths, "/hearth.Master/Status"]:
        with pytest.raises(grpc.RpcError) as caught:
            list(client.channel.unary_stream(path)(b"", metadata=metadata, timeout=10))
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED, path


def test_a_small_result_takes_two_responses(client):
    rows, end = client.execute("SELECT 7")
    assert rows.HasField("schema") and first_column([rows]) == [7] and end.HasField("result_complete")
    assert rows.session_id == client.session and rows.server_side_session_id == end.server_side_session_id != ""


def test_a_broken_stream_goes_on_where_it_stopped(client):
    stream = client.execute(MANY_ROWS.format(300_000))
    first = next(stream)
    stream.cancel()
    rest = list(client.reattach(first.response_id))
    assert first_column([first, *rest]) == list(range(300_000))
    assert len(rest) > 3 and rest[-1].HasField("result_complete")


def test_the_replay_buffer_is_bounded(client):
    responses = list(client.execute(MANY_ROWS.format(600_000)))
    assert list(client.reattach(responses[-3].response_id)) == responses[-2:]
    assert "POSITION_NOT_AVAILABLE" in failure(client.reattach())
    assert "POSITION_NOT_FOUND" in failure(client.reattach("never sent"))


def wait_until_idle(process):
    def cpu_ticks():
        return (process / "stat").read_text().split()[13:15]

    def is_idle():
        before = cpu_ticks()
        time.sleep(0.05)
        return cpu_ticks() == before

    wait_until(is_idle)


def test_slow_clients_hold_no_threads(client, cluster):
    threads = Path(f"/proc/{cluster.status()['master']['pid']}/task")
    before = len(list(threads.iterdir()))
    stalled = []
    for number in range(24):
        stalled.append(client.execute(MANY_ROWS.format(200_000), str(number)))
        next(response for response in stalled[-1] if response.HasField("arrow_batch"))
        # A query that is still filling its buffer has a thread by right, and the next would start another.
        wait_until_idle(threads.parent)
    assert len(list(threads.iterdir())) < before + 16
    assert first_column(stalled[0])[-1] == 199_999
    for stream in stalled:
        stream.cancel()


def test_releasing_forgets_responses_and_then_the_operation(client):
    rows, end = client.execute("SELECT 7")
    assert "OPERATION_ALREADY_EXISTS" in failure(client.execute("SELECT 8"))
    assert list(client.reattach()) == [rows, end]
    client.release(release_until={"response_id": rows.response_id})
    assert "POSITION_NOT_AVAILABLE" in failure(client.reattach())
    client.release(release_all={})
    assert "OPERATION_NOT_FOUND" in failure(client.reattach())
    client.close()
    assert client.release(release_all={}).session_id == client.session


def test_a_failure_is_replayed_too(client):
    assert "DIVIDE_BY_ZERO" in failure(client.execute("SELECT 1 / id FROM range(1)"))
    assert "DIVIDE_BY_ZERO" in failure(client.reattach())


def test_an_interrupt_stops_only_the_tagged_query(client):
    tagged, other = client.execute(ENDLESS, "a", tags=["slow"]), client.execute(ENDLESS, "b")
    stopped = eventually(lambda: client.interrupt(interrupt_type="INTERRUPT_TYPE_TAG", operation_tag="slow"))
    assert stopped == ["a"] and "OPERATION_CANCELED" in failure(tagged)
    stopped = eventually(lambda: client.interrupt(interrupt_type="INTERRUPT_TYPE_ALL"))
    assert stopped == ["b"] and "OPERATION_CANCELED" in failure(other)
    assert first_column(client.execute("SELECT count(*) FROM range(5)")) == [5]


def test_a_client_learns_that_its_session_has_gone(client):
    seen = next(client.execute("SELECT 1")).server_side_session_id
    client.close()
    assert "SESSION_CHANGED" in failure(client.execute("SELECT 1", client_observed_server_side_session_id=seen))


def nest(number, payload):
    """`payload` as field `number` of a message."""
    out = bytearray([number << 3 | 2])
    size = len(payload)
    while size > 127:
        out.append(size & 127 | 128)
        size >>= 7
    return bytes([*out, size]) + payload


def execute_bytes(client, relation):
    request = pb.ExecutePlanRequest(session_id=client.session).SerializeToString() + nest(3, nest(1, relation))
    path = "/spark.connect.SparkConnectService/ExecutePlan"
    return client.channel.unary_stream(path, None, pb.ExecutePlanResponse.FromString)(request, **client.options)


def filters(depth):
    relation = pb.Relation(range={"end": 3, "step": 1}).SerializeToString()
    condition = pb.Filter(condition={"expression_string": {"expression": "id > 0"}}).SerializeToString()
    for _ in range(depth):
        relation = nest(4, nest(1, relation) + condition)
    return relation


def test_plans_may_be_1024_deep(client):
    assert first_column(execute_bytes(client, filters(1024))) == [1, 2]
    assert "messages deep" in failure(execute_bytes(client, filters(2000)))


def test_what_is_unknown_or_malformed_is_refused(client):
    assert "field 9 of Spark Connect's message Filter" in failure(execute_bytes(client, nest(4, nest(9, b""))))
    assert "`map_partitions`" in failure(client.execute(pb.Relation(map_partitions={})))
    assert "CANNOT_PARSE" in failure(execute_bytes(client, b"\xff\xff"))
    assert "CANNOT_PARSE" in failure(execute_bytes(client, filters(3)[:-2]))


def test_no_empty_message_harms_the_master(client):
    def is_query(field):
        return field.message_type and field.containing_oneof

    relations = [pb.Relation(**{f.name: {}}) for f in pb.Relation.DESCRIPTOR.fields if is_query(f)]
    for field in filter(is_query, pb.Expression.DESCRIPTOR.fields):
        relations.append(pb.Relation(project={"expressions": [{field.name: {}}]}))
    refused = 0
    for relation in relations:
        try:
            list(execute_bytes(client, relation.SerializeToString()))
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.INTERNAL, relation
            refused += 1
    assert refused > 60 and first_column(client.execute("SELECT 7")) == [7]
