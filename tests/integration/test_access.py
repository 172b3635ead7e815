"""What SQL may reach: the daemons' own files, the file roots, and other sessions."""

import os
import shutil
import uuid
from types import SimpleNamespace

import grpc
import pytest
from pyspark.errors import PySparkException
from pyspark.sql.connect import proto as pb
from support import column, fails, rows

from tests.harness.cluster import hearth, open_session
from tests.harness.daemons import Daemon
from tests.integration.test_protocol import MANY_ROWS, Client, failure

DENIED = "PATH_ACCESS_DENIED"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if path.suffix != ".log"}


def running(folder, *master_flags):
    """The two daemons have secrets in different places."""
    state, own = folder / "state", folder / "worker"
    token = put(state / "token", "secret-" + uuid.uuid4().hex).read_text()
    properties = put(folder / "etc" / "spark.conf", "a.password secret-property")
    config = put(folder / "etc" / "master.toml", f'properties-file = "{properties}"')
    flags = ["--state-dir", state, "--config", config, *master_flags]
    with Daemon("master", folder, *flags, env={"A_VARIABLE": "secret-variable"}) as master:
        flags = ["--token-file", put(own / "token", token), "--config", put(own / "worker.toml", "cores = 1")]
        with Daemon("worker", folder, "--master", f"localhost:{master.port}", *flags) as worker:
            worker.wait_until()
            spark = open_session(f"sc://localhost:{master.port}/;token={token}")
            yield SimpleNamespace(**locals())
            spark.stop()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    yield from running(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confined")
    put(folder / "data" / "in" / "a.txt", "inside")
    put(folder / "data-more" / "a.txt", "secret-neighbour")
    put(folder / "outside" / "a.txt", "secret-outside")
    (folder / "root").symlink_to("data")
    yield from running(folder, "--file-root", f"{folder / 'root'},s3://lake/open")


def assert_unreadable(spark, path, **options):
    # Only the master opens a file to infer a schema, and only a worker if there is no need to.
    for kind, schema in [("text", None), ("csv", None), ("csv", "a string")]:
        with fails(DENIED) as caught:
            spark.read.load(str(path), kind, schema, **options).collect()
        assert "secret-" not in str(caught.value)


def test_sql_cannot_read_the_daemons_own_files(plain, tmp_path):
    own = [plain.state / name for name in ("token", "catalog.db", "catalog.db-journal")]
    for path in [*own, plain.config, plain.properties, plain.own / "token", plain.own / "worker.toml"]:
        assert_unreadable(plain.spark, path)
    token = plain.state / "token"
    (tmp_path / "soft").symlink_to(token)
    (tmp_path / "folder").symlink_to(plain.state)
    os.link(token, tmp_path / "hard")
    for path in [
        *(tmp_path / name for name in ("soft", "hard", "folder/token", "fol*/tok?n", "{hard,none}", "h*", "so*")),
        plain.state / "tok*",
        plain.state / "catalog.*",
        plain.config.parent,
        f"file://{token}",
        f"{plain.state}/warehouse/../token",
        f"/proc/self/root{token}",
        plain.own,
    ]:
        assert_unreadable(plain.spark, path)
    assert_unreadable(plain.spark, plain.folder, recursiveFileLookup=True, pathGlobFilter="token")


def test_sql_cannot_read_proc(plain, tmp_path):
    (tmp_path / "link").symlink_to("/proc/self/environ")
    pids = ["self", plain.master.process.pid, plain.worker.process.pid]
    for path in [*(f"/proc/{pid}/environ" for pid in pids), "/proc/self/env*", "/proc/self/fd", tmp_path / "link"]:
        assert_unreadable(plain.spark, path)
    with pytest.raises(PySparkException) as caught:
        plain.spark.sql("SELECT raise_error('${env:A_VARIABLE}')").collect()
    assert "secret-variable" not in str(caught.value)


def test_sql_cannot_replace_the_daemons_own_files(plain):
    before = snapshot(plain.folder)
    for path in [plain.state / "token", plain.state / "catalog.db-wal", plain.state, plain.own, plain.folder]:
        with fails(DENIED):
            plain.spark.range(1).write.csv(str(path), mode="overwrite")
    with fails(DENIED):
        plain.spark.sql(f"CREATE TABLE t (a INT) USING csv LOCATION '{plain.state}/catalog.db-wal'")
    with fails(DENIED):
        plain.spark.range(1).write.saveAsTable("t", mode="overwrite", path=str(plain.config.parent))
    assert snapshot(plain.folder) == before


def test_a_token_that_is_rotated_stays_private(tmp_path):
    """Kubernetes points a link at a new folder."""
    hearth("secrets", tmp_path / "first")
    (tmp_path / "current").symlink_to("first")
    (tmp_path / "mount").mkdir()
    for file in (tmp_path / "first").iterdir():
        (tmp_path / "mount" / file.name).symlink_to(f"../current/{file.name}")
    env = {"HEARTH_SECRETS_DIR": str(tmp_path / "mount")}
    with Daemon("master", tmp_path, "--state-dir", tmp_path / "state", env=env) as master:
        master.wait_until()
        shutil.copytree(tmp_path / "first", tmp_path / "second")
        (tmp_path / "current").unlink()
        (tmp_path / "current").symlink_to("second")
        for path in ("mount/token", "second/token", "second/tls.key", "first/tls.key"):
            query = f"SELECT * FROM csv.`{tmp_path / path}`"
            done = hearth("sql", "--remote", f"sc://localhost:{master.port}", "-e", query, env=env, check=False)
            assert DENIED in done.stderr, path


def test_roots_confine_reading(confined):
    spark, data, outside = confined.spark, confined.folder / "data", confined.folder / "outside"
    (data / "near").symlink_to("in")
    (data / "far").symlink_to(outside)
    (data / "links").mkdir()
    (data / "links" / "a.txt").symlink_to(outside / "a.txt")
    for path in [data / "in", data / "near" / "*.txt", f"file:{confined.folder}/root/in/a.txt"]:
        assert column(spark.read.text(str(path))) == ["inside"]
    for path in [
        outside,
        outside / "absent",
        f"file://{outside}",
        os.path.relpath(outside),
        confined.folder / "data-more",
        confined.folder / "*" / "a.txt",
        *(f"{data}/{rest}" for rest in ("../outside", "{..,in}/outside", "far", "f*/a.txt", "links", "links/*")),
    ]:
        assert_unreadable(spark, path)
    assert_unreadable(spark, data, recursiveFileLookup=True)
    with fails(DENIED):
        spark.sql(f"SELECT * FROM text.`{outside}`").collect()


def test_roots_confine_s3(confined, closed_port):
    options = {"fs.s3a.endpoint": f"http://127.0.0.1:{closed_port}", "fs.s3a.access.key": "a", "fs.s3a.secret.key": "b"}
    for path in ("s3://other/open", "s3a://lake/opening", "s3://lake/open/../closed"):
        assert_unreadable(confined.spark, path, **options)


def test_roots_confine_writing_and_locations(confined):
    spark, data, outside = confined.spark, confined.folder / "data", confined.folder / "outside"
    (data / "out").symlink_to(outside)
    (data / "parts").mkdir()
    (data / "parts" / "p=1").symlink_to(outside)
    before = snapshot(outside)
    frame = spark.sql("SELECT 1 AS a, 1 AS p")
    for path in (outside, outside / "new", data / "out", data / "out" / "new", f"{data}/../outside"):
        for mode in ("append", "overwrite"):
            with fails(DENIED):
                frame.write.csv(str(path), mode=mode)
        with fails(DENIED):
            spark.sql(f"CREATE TABLE t (a INT) USING csv LOCATION '{path}'")
    with fails(DENIED):
        frame.write.partitionBy("p").csv(str(data / "parts"), mode="append")
    spark.sql(f"CREATE DATABASE far LOCATION '{outside}/far'")
    with fails(DENIED):
        spark.sql("CREATE TABLE far.t AS SELECT 1 AS a")
    spark.sql("CREATE TABLE moved USING text AS SELECT 'managed' AS value")
    assert column(spark.table("moved")) == ["managed"]
    spark.sql(f"ALTER TABLE moved SET LOCATION '{outside}'")
    with fails(DENIED):
        spark.table("moved").collect()
    with fails(DENIED):
        spark.sql("INSERT INTO moved VALUES ('x')")
    assert snapshot(outside) == before
    assert os.listdir(data / "parts") == ["p=1"]


def test_a_root_itself_can_be_overwritten(tmp_path):
    put(tmp_path / "data" / "old" / "a.csv", "7")
    put(tmp_path / "kept" / "a.csv", "8")
    (tmp_path / "data" / "link").symlink_to(tmp_path / "kept")
    for cluster in running(tmp_path, "--file-root", tmp_path / "data"):
        cluster.spark.range(1).write.csv(str(tmp_path / "data"), mode="overwrite")
        assert rows(cluster.spark.read.csv(str(tmp_path / "data"), recursiveFileLookup=True)) == [("0",)]
    assert len(os.listdir(tmp_path / "data")) == 2 and os.listdir(tmp_path / "kept") == ["a.csv"]


@pytest.mark.parametrize(
    ("kind", "option"),
    [("mysql", "serverSslCert"), ("postgresql", "sslrootcert"), ("postgresql", "sslcert"), ("postgresql", "sslkey")],
)
def test_database_options_name_only_allowed_files(plain, confined, closed_port, kind, option):
    for spark, path in [(plain.spark, plain.state / "token"), (confined.spark, confined.folder / "outside" / "a.txt")]:
        with fails(DENIED):
            spark.read.jdbc(f"jdbc:{kind}://127.0.0.1:{closed_port}/d?{option}={path}", "t").collect()


def test_no_database_gets_a_password_from_the_daemons_environment(start_cluster, connect, postgres):
    spark = connect(url=start_cluster(workers=1, env={"PGPASSWORD": postgres.server.password}).url)
    assert rows(postgres.read(spark, query="SELECT 1 AS a")) == [(1,)]
    with pytest.raises(PySparkException, match="no password supplied"):
        postgres.read(spark, query="SELECT 1 AS a", password="").collect()


def test_the_password_of_a_table_goes_to_its_own_server_only(spark, db, postgres, closed_port):
    postgres.sql("CREATE TABLE guarded AS SELECT 1 AS n")
    options = ", ".join(f"{key} '{value}'" for key, value in postgres.options(dbtable="guarded").items())
    spark.sql(f"CREATE TABLE t USING jdbc OPTIONS ({options})")
    elsewhere = f"t WITH ('URL' = 'jdbc:postgresql://127.0.0.1:{closed_port}/other')"
    for statement in [f"SELECT * FROM {elsewhere}", f"INSERT INTO {elsewhere} VALUES (2)"]:
        with pytest.raises(PySparkException, match="`url` of .* cannot be changed"):
            spark.sql(statement).collect()
    with pytest.raises(PySparkException, match="`url` of .* cannot be changed"):
        spark.read.option("Url", f"jdbc:postgresql://127.0.0.1:{closed_port}/other").table("t").collect()
    assert column(spark.sql("SELECT * FROM t WITH ('fetchsize' = '10')")) == [1]


def test_sessions_do_not_share_temporary_views(connect):
    first, second = connect(), connect()
    first.createDataFrame([("mine",)], "a string").createTempView("v")
    first.sql("CACHE TABLE private_view AS SELECT 'mine' AS a")
    first.sql("CACHE TABLE v")
    assert not [table for table in second.catalog.listTables() if table.isTemporary]
    session = column(first.sql("SELECT max(id) FROM system.sessions"))[0]
    for name in [
        "private_view",
        "global_temp.private_view",
        *(f"`SESSION {n}`.private_view" for n in range(session + 2)[-4:]),
    ]:
        with pytest.raises(PySparkException, match="NOT_FOUND"):
            second.sql(f"SELECT * FROM {name}").collect()
    with fails("TABLE_OR_VIEW_NOT_FOUND") as caught:
        second.sql("SELECT * FROM private_vie").collect()
    assert "private_view" not in str(caught.value)
    second.createDataFrame([("ours",)], "a string").createTempView("v")
    second.sql("CACHE TABLE private_view AS SELECT 'ours' AS a")
    for name in ("v", "private_view"):
        assert (column(first.table(name)), column(second.table(name))) == (["mine"], ["ours"])
        second.catalog.dropTempView(name)
        assert column(first.table(name)) == ["mine"] and first.catalog.isCached(name)


def test_sessions_do_not_share_operations_or_artifacts(remote):
    first, second = Client(remote), Client(remote)
    results = first.execute(MANY_ROWS.format(1_000_000))
    next(results)
    assert "OPERATION_NOT_FOUND" in failure(second.reattach())
    interrupt = pb.InterruptRequest(session_id=second.session, interrupt_type="INTERRUPT_TYPE_ALL")
    assert not second.stub.Interrupt(interrupt, **second.options).interrupted_ids
    interrupt.session_id = first.session
    assert first.stub.Interrupt(interrupt, **first.options).interrupted_ids == ["op"]
    with pytest.raises(grpc.RpcError):
        list(results)

    upload = pb.AddArtifactsRequest(session_id=first.session)
    upload.batch.artifacts.add(name="cache/abc").data.data = b""
    first.stub.AddArtifacts(iter([upload]), **first.options)
    for client, exists in [(first, True), (second, False)]:
        request = pb.ArtifactStatusesRequest(session_id=client.session, names=["cache/abc"])
        assert client.stub.ArtifactStatus(request, **client.options).statuses["cache/abc"].exists == exists
