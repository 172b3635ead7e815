"""The packaged systemd units. Containers stand in for hosts, and run each unit's command with its file."""

import shlex
import shutil
import subprocess

import pytest

from tests.harness.console import wait_for
from tests.harness.containers import run, sql_in, succeeds

UNITS = ["hearth-master.service", "hearth-worker.service"]


@pytest.fixture
def units(package):
    return package / "share/hearth/systemd"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed here.")
def test_verify(package, units):
    installed = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/opt", "--ro-bind", package, "/opt/hearth"]
    paths = [f"/opt/hearth/{units.relative_to(package)}/{unit}" for unit in UNITS]
    done = subprocess.run([*installed, "systemd-analyze", "verify", *paths], capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert done.returncode == 0 and "hearth" not in done.stderr, done.stderr


def test_the_units_commands_make_a_cluster(hosts, package, units, tmp_path):
    run(package / "bin/hearth", "secrets", tmp_path / "secrets", "--name", "hearth-master")
    secrets = {path.name: path.read_bytes() for path in (tmp_path / "secrets").iterdir()}
    secrets = hosts.volume("secrets", secrets, owner="1000", mode=0o600)

    def start(role, host):
        lines = (units / f"hearth-{role}.service").read_text().splitlines()
        unit = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
        assert unit["ProtectSystem"] == "strict" and unit["PrivateTmp"] == "yes"
        flags = [
            "--read-only",
            "--tmpfs=/tmp",
            "--cap-drop=ALL",
            f"--network-alias={host}",
            f"--volume={units / role}.conf:/etc/hearth/{role}.conf:ro",
            f"--volume={secrets}:/etc/hearth/secrets:ro",
            f"--volume={hosts.volume('shared')}:{unit['ReadWritePaths'].removeprefix('-')}",
        ]
        for key, parent in {"StateDirectory": "/var/lib", "CacheDirectory": "/var/cache"}.items():
            if key in unit:
                flags.append(f"--volume={hosts.volume(host)}:{parent}/{unit[key]}")
        command = shlex.split(unit["ExecStart"])
        return hosts.start(flags, command), command

    daemons = [start("worker", "one"), start("master", "hearth-master"), start("worker", "two")]
    for container, command in daemons:
        wait_for(lambda container=container, command=command: succeeds(container, [*command, "--probe", "ready"]))

    client = ["--env=HEARTH_SECRETS_DIR=/etc/hearth/secrets", "--env=SPARK_REMOTE=sc://hearth-master"]
    statements = """
        CREATE TABLE t AS SELECT id FROM range(0, 1000, 1, 4);
        SELECT count(DISTINCT id) n FROM t;
        SELECT count(*) workers FROM system.workers WHERE state = 'alive'
    """
    assert sql_in(daemons[0][0], statements, *client) == ["n", "1000", "workers", "2"]
