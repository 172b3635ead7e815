"""The tarball runs where there is nothing but it and glibc: no checkout, no conda, no /etc and no variables."""

import json
import os
import pty
import re
import select
import subprocess

import pytest

from tests.harness.cluster import BIN
from tests.harness.containers import run
from tests.harness.object_store import SECRET, USER, minio
from tests.integration.test_tour import CITIES, PRODUCTS

TOOLCHAIN = (BIN.parent / "lib/hearth").resolve()
PREFIX = "/some where/else"
SUMMER = "SELECT from_utc_timestamp(TIMESTAMP '2025-07-01 12:00:00', 'Europe/Oslo') AS t"


@pytest.fixture
def bare(package, glibc, tmp_path):
    """Makes a command line for the installed `hearth`. /tmp is the test's folder; the network is this machine's."""

    def command(*args, installed=package, **variables):
        mounts = [word for path in glibc for word in ("--ro-bind", path, path)]
        settings = [word for name, value in variables.items() for word in ("--setenv", name, value)]
        return [
            "bwrap", "--clearenv", *settings, *mounts, "--ro-bind", installed, PREFIX, "--bind", tmp_path, "/tmp",
            "--bind", "/proc", "/proc", "--dev", "/dev", "--chdir", "/tmp", f"{PREFIX}/bin/hearth", *args,
        ]  # fmt: skip

    return command


@pytest.fixture
def sql(bare):
    return lambda text, *flags, **options: run(*bare("sql", "--format=csv", *flags, "-e", text, **options))


def test_it_needs_only_glibc_and_searches_no_folder_of_the_build(package, glibc):
    assert {path.name for path in glibc} >= {"libc.so.6"}
    assert all(re.match(r"ld-linux|lib(c|m|dl|rt|pthread|resolv|util)\.so", path.name) for path in glibc)
    (readelf,) = TOOLCHAIN.glob("bin/*-readelf")
    binaries = [*BIN.glob("hearth*"), *(package / "bin").iterdir(), *(package / "lib/hearth/lib").rglob("*.so*")]
    paths = re.findall(r"Library r\w*path: \[(.*)\]", run(readelf, "--dynamic", *binaries))
    assert len(paths) > 100
    assert {folder for path in paths for folder in path.split(":") if not folder.startswith("$ORIGIN")} == set()


def test_the_tour(bare):
    output = run(*bare("sql", "--format=csv", "-f", f"{PREFIX}/share/hearth/examples/tour.sql"))
    assert output.count(PRODUCTS) == 3 and CITIES in output


def test_a_mysql_query(sql, mysql):
    """MySQL's default login needs a plug-in."""
    mysql.sql("CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('Tromsø')")
    options = ", ".join(f"{key} '{value}'" for key, value in mysql.options(dbtable="t").items())
    assert sql(f"CREATE TEMP VIEW t USING jdbc OPTIONS ({options}); SELECT * FROM t") == "s\nTromsø\n"


def test_a_cluster_of_two_workers(bare, sql):
    def cluster(*args):
        return run(*bare("cluster", *args, "--state-dir=/tmp/state"))

    cluster("start", "--workers=2", "--cores=1", "--port=0")
    try:
        # With no /etc/hosts, this also shows that `localhost` needs none.
        remote = "--remote=" + cluster("url").strip()
        statements = "CREATE TABLE t AS SELECT id FROM range(0, 100000, 1, 8); CACHE TABLE t; SELECT sum(id) s FROM t"
        assert sql(statements, remote) == "s\n4999950000\n"
        workers = json.loads(cluster("status", "--json"))["workers"]
        assert [worker["cache_bytes"] > 0 for worker in workers] == [True, True]
    finally:
        cluster("stop")


def test_time_zones_and_encodings(sql, tmp_path):
    assert sql(SUMMER) == "t\n2025-07-01 14:00:00\n"
    write = "CREATE TABLE o USING orc AS SELECT TIMESTAMP '2025-07-01 12:00:00' AS t; SELECT * FROM o"
    assert sql(write, TZ="Asia/Tokyo") == "t\n2025-07-01 12:00:00\n"
    (tmp_path / "in.csv").write_bytes("東京\n".encode("shift_jis"))
    read = "CREATE TEMP VIEW v USING csv OPTIONS (path '/tmp/in.csv', encoding 'Shift_JIS'); SELECT * FROM v"
    assert sql(read) == "_c0\n東京\n"


def test_the_build_tree_does_not_use_the_systems_time_zones():
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/share", "--unsetenv", "TZDIR"]
    assert run(*hidden, BIN / "hearth", "sql", "--format=csv", "-e", SUMMER) == "t\n2025-07-01 14:00:00\n"


def test_the_shell_knows_its_terminal(bare):
    ours, theirs = pty.openpty()
    with subprocess.Popen(bare("sql", TERM="xterm-256color"), stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        screen = b""
        while b"hearth> " not in screen and select.select([ours], [], [], 60)[0]:
            screen += os.read(ours, 4096)
        os.write(ours, b"exit\n")
    os.close(ours)
    os.close(theirs)
    assert shell.returncode == 0 and b"hearth> " in screen and b"dumb terminal" not in screen


def test_s3_over_tls_trusts_the_bundled_authorities(sql, package, tmp_path):
    """The bundle of a copy of the package gains the authority of a local server."""
    secrets = tmp_path / "secrets"
    run(BIN / "hearth", "secrets", secrets)
    trusting = tmp_path / "trusting"
    run("cp", "--archive", "--link", package, trusting)
    bundle = trusting / "lib/hearth/ssl/cacert.pem"
    assert bundle.read_text().count("BEGIN CERTIFICATE") > 100
    bundle.unlink()
    bundle.write_text((secrets / "ca.crt").read_text())
    with minio(tmp_path / "minio", secrets) as endpoint:
        settings = {"endpoint": endpoint, "access.key": USER, "secret.key": SECRET}
        flags = [f"--conf=spark.hadoop.fs.s3a.{key}={value}" for key, value in settings.items()]
        write = "CREATE TABLE t USING parquet LOCATION 's3a://lake/t' AS SELECT 7 AS x; SELECT * FROM t"
        with pytest.raises(RuntimeError, match="(?i)certificate"):
            sql(write, *flags, AWS_EC2_METADATA_DISABLED="true")
        assert sql(write, *flags, installed=trusting, AWS_EC2_METADATA_DISABLED="true") == "x\n7\n"


def test_every_library_has_its_licence(package):
    owners = {}
    for path in TOOLCHAIN.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        owners.update(dict.fromkeys(record["files"], record["name"]))
    bundle, licences = package / "lib/hearth", package / "share/doc/hearth/licenses"
    shipped = {owners[str(path.relative_to(bundle))] for path in bundle.rglob("*") if path.is_file()}
    assert shipped >= {"libarrow", "libstdcxx", "mariadb-connector-c", "tzdata", "ca-certificates", "ncurses"}
    listed = {line.split("\t")[0] for line in (licences / "packages.txt").read_text().splitlines() if "\t" in line}
    assert listed >= shipped | {"cli11", "libboost-headers"}
    assert {name for name in listed if not any((licences / name).glob("*"))} == {"libsqlite"}  # The public domain.


def test_cmake_installs_the_same_files(package, sql, tmp_path):
    prefix = tmp_path / "a prefix"
    run(TOOLCHAIN / "bin/cmake", "--install", BIN.parent, "--prefix", prefix)
    assert sorted(p.relative_to(prefix) for p in prefix.rglob("*")) == sorted(
        p.relative_to(package) for p in package.rglob("*")
    )
    assert sql(SUMMER, installed=prefix) == "t\n2025-07-01 14:00:00\n"
