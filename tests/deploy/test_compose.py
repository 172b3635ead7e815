"""docker-compose.yml, brought up for real and used as the README says."""

import dataclasses
import json
import shutil
import ssl
import urllib.request
from pathlib import Path

import pytest

from bench import data, engines, race
from bench.answers import Answer
from tests.harness.cluster import ROOT, hearth
from tests.harness.console import wait_for
from tests.harness.containers import docker, image_of, inspect, new_name, programs_with_libraries, run
from tests.harness.databases import free_port

WORKER_BYTES = 1 << 30
EMP = "id,ename,deptno,sal\n1,Tom,10,2500\n2,Andy,11,1000\n3,Lily,10,1500\n4,Lucy,11,500\n"
PAY = "deptno,staff,pay\n10,2,4000\n11,2,1500\n"


class Stack:
    def __init__(self, env, authority):
        self.env, self.authority = env, authority

    def __call__(self, *args, **options):
        return run("docker-compose", "--profile=mysql", *args, cwd=ROOT, env=self.env, **options)

    def up(self, *args):
        self("up", "--detach", "--wait", *args)

    def containers(self, service):
        return self("ps", "--quiet", service).split()

    def sql(self, text):
        return self("exec", "-T", "master", "hearth", "sql", "--format=csv", input=text)

    def url(self):
        address = f"localhost:{self.env['HEARTH_PORT']}"
        return self("exec", "-T", "master", "hearth", "secrets", "/etc/hearth/secrets", "--url", address).strip()


@pytest.fixture(scope="module")
def tpch():
    return data.tpch(0.05)


@pytest.fixture(scope="module")
def stack(compose_environment, tpch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    shutil.copytree(tpch.tables["nation"].parent, folder / "data")
    run("chmod", "-R", "a+rX", folder / "data")
    with image_of(programs_with_libraries("sh", "mysqld", "mysql")) as mysql, pytest.MonkeyPatch.context() as patch:
        settings = {
            "COMPOSE_PROJECT_NAME": new_name(),
            "MYSQL_IMAGE": mysql,
            "HEARTH_DATA": folder / "data",
            "HEARTH_PORT": free_port(),
            "HEARTH_CONSOLE_PORT": free_port(),
            "HEARTH_WORKER_MEMORY": WORKER_BYTES,
        }
        stack = Stack({**compose_environment, **{k: str(v) for k, v in settings.items()}}, folder / "ca.crt")
        try:
            stack.up()
            stack("cp", "master:/etc/hearth/secrets/ca.crt", stack.authority)
            patch.setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", str(stack.authority))
            yield stack
        finally:
            print(stack("logs", "--tail=100"))
            stack("down", "--volumes")


def test_two_workers_know_their_limits(stack):
    workers = stack.sql("SELECT state, memory_limit FROM system.workers").splitlines()[1:]
    assert workers == [f"alive,{WORKER_BYTES * 3 // 4}"] * 2


def test_it_is_closed(stack):
    containers = [inspect(container) for container in stack("ps", "--quiet").split()]
    assert len(containers) == 4
    for container in containers:
        assert container["State"]["Health"]["Status"] == "healthy"
        assert int(container["Config"]["User"].split(":")[0]) > 0
    ports = [port for c in containers for ports in c["NetworkSettings"]["Ports"].values() for port in ports or []]
    assert [port["HostIp"] for port in ports] == ["127.0.0.1"] * 2

    url = stack.url()
    assert hearth("sql", "--remote", url, "--format=csv", "-e", "SELECT 1 a").stdout == "a\n1\n"
    assert "token" in hearth("sql", "--remote", url + "0", "-e", "SELECT 1", check=False).stderr
    assert hearth("sql", "--remote", url.replace(";use_ssl=true", ""), "-e", "SELECT 1", check=False).returncode == 1
    with pytest.raises(RuntimeError, match="hearth/secrets/tls.key"):
        stack.sql("SELECT * FROM text.`/etc/hearth/secrets/tls.key`")


def test_the_console(stack):
    request = urllib.request.Request(
        f"https://localhost:{stack.env['HEARTH_CONSOLE_PORT']}/api/workers",
        headers={"Authorization": "Bearer " + stack.url().split("token=")[1]},
    )
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=stack.authority))
    with urllib.request.build_opener(urllib.request.ProxyHandler({}), secure).open(request) as response:
        assert [worker["state"] for worker in json.load(response)] == ["alive"] * 2


def test_the_walk_through_from_the_command_line(stack):
    output = stack.sql((ROOT / "examples/mysql.sql").read_text())
    assert output.startswith(EMP + PAY) and "InMemoryTableScan" in output


def test_the_walk_through_from_pyspark(stack):
    def set_salary(amount):
        update = f"UPDATE company.emp SET sal = {amount} WHERE id = 4"
        stack("exec", "-T", "mysql", "mysql", "--no-defaults", "--socket=/tmp/socket", "--user=root", "-e", update)

    with engines.session_on(stack.url()) as spark:
        login = {"user": "demo", "password": "demo"}
        spark.read.jdbc("jdbc:mysql://mysql/company", "emp", properties=login).createOrReplaceTempView("emp")
        spark.catalog.cacheTable("emp")
        assert spark.sql("SELECT sum(sal) FROM emp").first()[0] == 5500
        set_salary(600)
        assert spark.sql("SELECT sum(sal) FROM emp").first()[0] == 5500
        spark.catalog.clearCache()
        assert spark.sql("SELECT sum(sal) FROM emp").first()[0] == 5600
        set_salary(500)


def test_tpch_gives_the_same_answers_as_workers_come_and_go(stack, tpch, monkeypatch):
    expected = race.duckdb_answers(tpch)
    mounted = dataclasses.replace(tpch, tables={name: Path("/data", path.name) for name, path in tpch.tables.items()})
    url = stack.url()
    monkeypatch.setenv("SPARK_REMOTE", url)

    with engines.session_on(url) as spark:
        spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "500k")  # As at scale 1: some joins shuffle.
        engines.load_session(spark, mounted, cached=True)

        def check_with(workers):
            holding = "SELECT * FROM system.workers WHERE state = 'alive' AND cache_memory_bytes > 0"
            wait_for(lambda: spark.sql(holding).count() == workers)
            answers = {name: Answer.from_arrow(spark.sql(sql).toArrow()) for name, sql in tpch.queries.items()}
            assert race.differences(tpch, answers, expected) == []
            assert race.differences(tpch, engines.embedded_answers(mounted, cached=False), expected) == []

        check_with(2)
        first = stack.containers("worker")[0]
        stack.up("--scale=worker=3")
        check_with(3)
        docker("stop", first)
        assert inspect(first)["State"]["ExitCode"] == 0
        check_with(2)


def test_tables_and_secrets_outlast_the_containers(stack):
    stack.sql("CREATE TABLE kept AS SELECT id FROM range(0, 1000, 1, 4)")
    url = stack.url()
    stack("down")
    stack.up("master", "worker")
    assert stack.url() == url
    assert hearth("sql", "--remote", url, "--format=csv", "-e", "SELECT sum(id) s FROM kept").stdout == "s\n499500\n"
