"""hearth cluster and hearth-master: starting, stopping, the token and expiry."""

import contextlib
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.harness.cluster import BIN, hearth
from tests.integration.test_protocol import Client, failure


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError:
        return False


def refusal(*args):
    done = hearth("cluster", *args, check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


@contextlib.contextmanager
def lone_master(state_dir, *flags):
    with subprocess.Popen([BIN / "hearth-master", "--state-dir", state_dir, "--port", "0", *flags]) as master:
        try:
            while not (state_dir / "port").exists():
                assert master.poll() is None
                time.sleep(0.01)
            token = (state_dir / "token").read_text().strip()
            yield master, f"sc://localhost:{(state_dir / 'port').read_text()}/;token={token}"
        finally:
            master.kill()


def test_a_cluster_starts_reports_and_stops(start_cluster):
    cluster = start_cluster(workers=2, memory="300m")
    token = re.fullmatch(r"sc://localhost:\d+/;token=(\w{32,})", cluster.url)[1]
    status = cluster.status()
    assert re.fullmatch(rf"http://127\.0\.0\.1:\d+/\?token={token}", status["console"])
    assert [(w["state"], w["cores"], w["memory_limit"], w["cache_bytes"]) for w in status["workers"]] == [
        ("alive", 1, 300 << 20, 0)
    ] * 2
    pids = [status["master"]["pid"], *(worker["pid"] for worker in status["workers"])]
    assert len(set(pids)) == 3 and all(map(is_running, pids))
    assert (cluster.state_dir / "token").stat().st_mode & 0o777 == 0o600
    assert not any(token in Path(f"/proc/{pid}/cmdline").read_text() for pid in pids)
    assert "already running" in refusal("start", "--port", 0, "--state-dir", cluster.state_dir)

    cluster.stop()
    assert not any(map(is_running, pids))
    assert not any(token in log.read_text() for log in cluster.state_dir.glob("*.log"))
    assert "No cluster is running" in refusal("url", "--state-dir", cluster.state_dir)
    cluster.start()
    assert cluster.url.endswith(token)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}" in refusal("start", "--port", port, "--state-dir", tmp_path)
        flags = ["--port", str(port), "--state-dir", tmp_path]
        done = subprocess.run([BIN / "hearth-master", *flags], capture_output=True, text=True, timeout=20)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "in use" in done.stderr


def test_stop_spares_a_process_that_got_a_recorded_pid(start_cluster):
    cluster = start_cluster(workers=1)
    record = cluster.state_dir / "processes"
    birth = record.read_text().split()[1]
    cluster.stop()
    with subprocess.Popen(["sleep", "60"]) as bystander:
        record.write_text(f"{bystander.pid} {birth}\n")
        cluster.stop()
        spared = bystander.poll() is None
        bystander.kill()
    assert spared


def test_a_master_owns_its_state_folder_and_ends_cleanly(tmp_path):
    with lone_master(tmp_path) as (master, _):
        assert "Another master" in refusal("start", "--port", 0, "--state-dir", tmp_path)
        master.terminate()
        assert master.wait(timeout=10) == 0


@pytest.mark.parametrize(("flag", "error"), [("operation", "OPERATION_ABANDONED"), ("session", "OPERATION_NOT_FOUND")])
def test_what_a_client_abandons_expires(tmp_path, flag, error):
    with lone_master(tmp_path, f"--{flag}-timeout", "0.2") as (_, url):
        client = Client(url)
        assert len(list(client.execute("SHOW DATABASES"))) == 2
        time.sleep(1)
        assert error in failure(client.reattach())
