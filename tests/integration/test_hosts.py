"""What a cluster of several hosts needs: TLS, addresses, the sources of settings, probes, logs and versions."""

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from tests.harness.cluster import BIN, hearth
from tests.harness.daemons import Daemon, run_daemon
from tests.harness.databases import free_port

SHUFFLE = "SELECT count(*) AS n FROM (SELECT * FROM range(0, 1000, 1, 4) DISTRIBUTE BY id) WHERE rand() < 2"
SMALL = ["--cores", 1, "--memory", "256m"]


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """The workers start first. One finds its own address, and the certificate lacks the other's."""
    folder = tmp_path_factory.mktemp("secure")
    secrets, console_port = folder / "secrets", free_port()
    hearth("secrets", secrets)
    env = {"HEARTH_SECRETS_DIR": str(secrets), "HEARTH_HOST": "0.0.0.0", "HEARTH_LOG_FORMAT": "json"}
    console = ["--console-host", "0.0.0.0", "--console-port", console_port]
    master = Daemon("master", folder, "--state-dir", folder / "state", *console, env=env)
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(
                Daemon("worker", folder, "--master", f"127.0.0.2:{master.port}", *SMALL, *more, env=env)
            )
            for more in ([], ["--advertise-host", "127.0.0.3"])
        ]
        early = workers[0].wait_until("live").probe("ready")
        for daemon in [stack.enter_context(master), *workers]:
            daemon.wait_until()
        token = (secrets / "token").read_text().strip()
        yield SimpleNamespace(**locals(), authority=secrets / "ca.crt")


def sql(secure, text, **options):
    env = {**os.environ, "HEARTH_SECRETS_DIR": str(secure.secrets)}
    return hearth(
        "sql", "--remote", f"sc://127.0.0.2:{secure.master.port}", "--format=csv", "-e", text, env=env, **options
    )


def test_workers_shuffle_over_tls_at_any_address(secure):
    assert sql(secure, SHUFFLE).stdout == "n\n1000\n"
    assert int(sql(secure, "SELECT max(shuffled_bytes) FROM system.queries").stdout.split()[1]) > 0
    addresses = sql(secure, "SELECT address FROM system.workers ORDER BY 1").stdout.split()[1:]
    assert addresses == [f"127.0.0.1:{secure.workers[0].port}", f"127.0.0.3:{secure.workers[1].port}"]


def test_clients_verify_the_master(secure):
    url = hearth("secrets", secure.secrets, "--url", f"localhost:{secure.master.port}").stdout.strip()
    trusting = {**os.environ, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(secure.authority)}
    assert hearth("sql", "--remote", url, "--format=csv", "-e", SHUFFLE, env=trusting).stdout == "n\n1000\n"
    for address, env in [
        (url, os.environ),
        (url.replace("localhost", "127.0.0.2"), trusting),
        (url.replace("use_ssl=true;", ""), trusting),
    ]:
        assert "Cannot reach" in hearth("sql", "--remote", address, "-e", "SELECT 1", env=env, check=False).stderr
    program = (
        "import sys, pyspark.sql as s; print(s.SparkSession.builder.remote(sys.argv[1]).create().range(7).count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program, url], env=trusting, timeout=60) == b"7\n"


def test_every_port_speaks_only_tls(secure):
    context = ssl.create_default_context(cafile=secure.authority)
    context.set_alpn_protocols(["h2"])
    for port in [secure.master.port, secure.console_port, *(worker.port for worker in secure.workers)]:
        with context.wrap_socket(
            socket.create_connection(("127.0.0.1", port)), server_hostname="hearth-cluster"
        ) as tls:
            assert tls.version() in ("TLSv1.2", "TLSv1.3")
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel, pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary("/hearth.Health/IsReady")(b"", timeout=10)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE


def test_the_console_serves_https(secure):
    def ask(path, method="GET", **headers):
        context = ssl.create_default_context(cafile=secure.authority)
        with contextlib.closing(http.client.HTTPSConnection("localhost", secure.console_port, context=context)) as link:
            link.request(method, path, headers={"Host": "master.test:8443", **headers})
            return link.getresponse()

    assert [ask(path).status for path in ("/healthz", "/readyz", "/api/queries")] == [200, 200, 401]
    cookie = ask(f"/?token={secure.token}").headers["Set-Cookie"]
    assert cookie.endswith("; Secure")
    own = {"Cookie": cookie.split(";")[0], "X-Hearth-Console": "1"}
    assert ask("/api/queries/999/cancel", "POST", Origin="https://master.test:8443", **own).status == 409
    assert ask("/api/queries/999/cancel", "POST", Origin="http://master.test:8443", **own).status == 403


def test_a_worker_gives_no_token_to_a_master_of_another_authority(secure, tmp_path):
    hearth("secrets", tmp_path)
    flags = ["--master", f"localhost:{secure.master.port}", "--secrets-dir", tmp_path, *SMALL]
    with Daemon("worker", tmp_path, *flags, env={"HEARTH_TOKEN": secure.token}) as worker:
        worker.wait_to_log("Cannot reach the master")
        assert re.search("(?i)certificate.verify", worker.log.read_text())


def test_probes(secure, closed_port):
    assert secure.early.returncode == 1 and "takes no work" in secure.early.stderr
    flags = [*secure.master.flags, "--probe", "live"]
    assert run_daemon("master", *flags, env=secure.env).stdout == "live\n"
    assert "refused the token" in run_daemon("master", *flags, env={**secure.env, "HEARTH_TOKEN": "other"}).stderr
    assert run_daemon("master", "--port", closed_port, "--probe", "live", env=secure.env).returncode == 1


def test_json_logs_carry_the_query(secure):
    sql(secure, r"SELECT raise_error('two\nlines \u001b \"' || id) FROM range(1)", check=False)
    query = int(sql(secure, "SELECT max(id) FROM system.queries WHERE state = 'failed'").stdout.split()[1])
    lines = [json.loads(line) for line in secure.master.log.read_text().splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    assert any(line.get("query") == query and 'two\nlines \x1b "' in line["message"] for line in lines)
    assert any(f'"query":{query},"message":"Stage' in worker.log.read_text() for worker in secure.workers)
    assert not any(secure.token in daemon.log.read_text() for daemon in [secure.master, *secure.workers])


def test_text_in_a_log_stays_on_its_line(cluster):
    hearth("sql", "--remote", cluster.url, "-e", r"SELECT raise_error('one\nforged \u001b\u009b')", check=False)
    log = (cluster.state_dir / "master.log").read_text()
    assert re.search(r" info: query \d+: Ended after .*one\\x0aforged \\x1b\\x9b", log)


def test_secrets_are_made_once_and_renewed_for_a_new_name(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    folder = tmp_path / "new" / "secrets"
    with ThreadPoolExecutor(4) as pool:
        notes = list(pool.map(lambda _: hearth("secrets", folder, "--name", "a.test").stderr, range(4)))
    assert sum("Made" in note for note in notes) == 1
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {"token": 0o600, "tls.key": 0o600, "tls.crt": 0o644, "ca.crt": 0o644}
    first = contents()
    assert "neither a host name" in hearth("secrets", folder, "--name", "a,IP:1.1", check=False).stderr
    assert contents() == first
    assert "127.0.0.9, ::1, a.test" in hearth("secrets", folder, "--name", "127.0.0.9").stderr
    assert {name for name in first if first[name] != contents()[name]} == {"tls.crt", "ca.crt"}


def test_secrets_from_elsewhere_are_kept(tmp_path):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key"]
    subprocess.run(["openssl", "req", "-x509", *key, "-subj", "/CN=own", "-out", "tls.crt"], cwd=tmp_path, check=True)
    own = (tmp_path / "tls.crt").read_bytes()
    assert "come from elsewhere" in hearth("secrets", tmp_path, check=False).stderr
    assert (tmp_path / "tls.crt").read_bytes() == own


def test_an_open_address_is_refused_with_the_steps(tmp_path):
    hearth("secrets", tmp_path)
    master = ["master", "--state-dir", tmp_path, "--port", 0]
    tls = ["--tls-cert", tmp_path / "tls.crt", "--tls-key", tmp_path / "tls.key"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        worker = ["worker", "--master", f"127.0.0.1:{port}", "--host", "0.0.0.0"]
        token = ["--token-file", tmp_path / "token"]
        for flags in [
            [*master, "--host", "0.0.0.0"],
            [*master, "--console-host", "0.0.0.0"],
            [*worker, *token],
            [*worker, *tls],
            ["worker", "--master", f"0.0.0.0:{port}", *token],
        ]:
            done = run_daemon(*flags)
            assert done.returncode == 1 and "needs TLS and a token. Make them with `hearth secrets" in done.stderr, (
                flags
            )
    assert "and its key" in run_daemon(*master, "--secrets-dir", tmp_path, "--tls-key", tmp_path / "ca.crt").stderr


def test_flags_override_variables_and_those_the_file(tmp_path, closed_port):
    config = tmp_path / "master.toml"
    config.write_text(
        f'state-dir = "{tmp_path}"\nport = {closed_port}\nlog-format = "json"\nconf = ["a.b=file", "a.c=file"]\n'
    )
    for env, settings in [({}, "file,file"), ({"HEARTH_CONF": "a.b=x\na.c=y"}, "x,y")]:
        env |= {"HEARTH_CONFIG": str(config), "HEARTH_PORT": str(closed_port)}
        with Daemon("master", tmp_path, env=env) as master:
            master.wait_until().wait_to_log("Listening")
            url = f"sc://localhost:{master.port}/;token={(tmp_path / 'token').read_text().strip()}"
            shown = hearth("sql", "--remote", url, "--format=csv", "-e", "SET a.b; SET a.c").stdout
            assert ",".join(re.findall(r"a\.[bc],(\w+)", shown)) == settings
            assert master.log.read_text().startswith("{")


def test_a_wrong_setting_is_refused_wherever_it_stands(tmp_path):
    (tmp_path / "misspelt").write_text("prot = 1\n")
    for flags, env, word in [
        ([], {"HEARTH_CONSOLE_PORT": "tcp://x"}, "--console-port"),
        (["--config", tmp_path / "misspelt"], {}, "prot"),
        ([], {"HEARTH_CONFIG": str(tmp_path / "absent")}, "absent"),
    ]:
        done = run_daemon("master", "--state-dir", tmp_path, "--port", 0, *flags, env=env)
        assert done.returncode != 0 and word in done.stderr


def served_methods(role):
    """Each path that the program knows, which includes those that it only calls."""
    paths = re.findall(rb"/(?:hearth|spark\.connect)\.[\w.]+/[A-Z]\w+(?=\0)", (BIN / f"hearth-{role}").read_bytes())
    return sorted({path.decode() for path in paths})


def outcomes(secure, daemon, **metadata):
    """What each method that the daemon serves answers to an empty request."""
    credentials = grpc.ssl_channel_credentials(secure.authority.read_bytes())
    found = {}
    with grpc.secure_channel(f"localhost:{daemon.port}", credentials) as channel:
        for method in served_methods(daemon.role):
            call = channel.stream_stream(method)(iter([b""]), metadata=list(metadata.items()), timeout=20)
            with contextlib.suppress(grpc.RpcError):
                assert not list(call), method
            if call.code() != grpc.StatusCode.UNIMPLEMENTED:
                found[method] = call
    return found


def test_every_method_checks_the_token(secure):
    version = run_daemon("master", "--version").stdout.split()[1]
    wrong = ["", "Bearer ", secure.token, f"Bearer {secure.token[:-1]}", f"Bearer {secure.token}0"]
    for headers in [{}, *({"authorization": text} for text in wrong)]:
        checked = set()
        for daemon in (secure.master, secure.workers[0]):
            calls = outcomes(secure, daemon, **headers, **{"hearth-version": version})
            assert {method: call.code() for method, call in calls.items()} == dict.fromkeys(
                calls, grpc.StatusCode.UNAUTHENTICATED
            )
            checked |= calls.keys()
        assert checked == {*served_methods("master"), *served_methods("worker")}
        assert {"/hearth.proto.Worker/Fetch", "/spark.connect.SparkConnectService/AddArtifacts"} <= checked


@pytest.mark.parametrize(("headers", "named"), [({"hearth-version": "9.9.9"}, "9.9.9"), ({}, "an earlier version")])
def test_every_cluster_call_refuses_another_version(secure, headers, named):
    credentials = grpc.ssl_channel_credentials(secure.authority.read_bytes())
    metadata = [("authorization", f"Bearer {secure.token}"), *headers.items()]
    for daemon, service in [(secure.master, "/hearth.proto.Master/"), (secure.workers[0], "/hearth.proto.Worker/")]:
        methods = [method for method in served_methods(daemon.role) if method.startswith(service)]
        assert methods
        with grpc.secure_channel(f"localhost:{daemon.port}", credentials) as channel:
            for method in methods:
                call = channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=20)
                assert call.details() == "VERSION_MISMATCH", method
                assert named in dict(call.trailing_metadata())["grpc-status-details-bin"].decode()
