"""Throw-away database servers on loopback, driven through their own command-line clients."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pyspark.sql import DataFrame, SparkSession


def find_program(*names: str) -> Path:
    for name in names:
        if found := shutil.which(name):
            return Path(found).resolve()
    raise RuntimeError(f"{names[0]} is not on PATH. ./run test fetches it.")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def clean_environment() -> dict[str, str]:
    """The caller's environment, less whatever could point a client at some other server."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "MYSQL", "MARIADB"))}
    return {**kept, "LC_ALL": "C", "TZ": "UTC", "PGCLIENTENCODING": "UTF8"}


def run(command: Sequence[str | Path], stdin: str = "", cwd: Path | None = None) -> str:
    done = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", env=clean_environment(), timeout=600, cwd=cwd
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr or done.stdout}")
    return done.stdout


class Database:
    """One database on a server: SQL through the native client, and JDBC options for the engine."""

    def __init__(self, server: "Server", name: str) -> None:
        self.server = server
        self.name = name
        self.kind = server.kind
        self.url = f"jdbc:{server.kind}://127.0.0.1:{server.port}/{name}"
        self.properties = {"user": server.user, "password": server.password}

    def sql(self, text: str) -> list[tuple[str, ...]]:
        """Runs statements; returns the rows as tuples of text, with NULL spelled 'NULL'."""
        return [tuple(line.split("\t")) for line in self.server.client(text, self.name).splitlines()]

    def options(self, **extra: Any) -> dict[str, Any]:
        return {"url": self.url, **self.properties, **extra}

    def read(self, spark: SparkSession, table: str | None = None, **extra: Any) -> DataFrame:
        if table is not None:
            extra["dbtable"] = table
        return spark.read.format("jdbc").options(**self.options(**extra)).load()

    def write(self, frame: DataFrame, table: str, mode: str = "error", **extra: Any) -> None:
        frame.write.format("jdbc").options(**self.options(dbtable=table, **extra)).mode(mode).save()


class Server(ABC):
    """A context manager, which stops the server and removes its data."""

    kind: str
    user: str
    password: str
    stop_signal: signal.Signals
    setup: str

    def __init__(self, *flags: str) -> None:
        """`flags` go to the server after the usual ones."""
        self.flags = flags
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"hearth-{self.kind}-"))
        self.data = self.folder / "data"
        self.port = free_port()
        try:
            if os.geteuid() == 0:  # Neither server should run as root.
                nobody = pwd.getpwnam("nobody")
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
                self.run_as(nobody)
            self.start([*self.prepare(), *self.flags])
            self.client(self.setup)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    @abstractmethod
    def run_as(self, user: pwd.struct_passwd) -> None:
        """Arranges to run as a user who may be unable to enter the folder in which the server is installed."""

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Makes the data folder, and returns the command that starts the server."""

    @abstractmethod
    def client_command(self, database: str | None = None) -> list[str | Path]:
        """The native client, which reads statements from its input."""

    def client(self, text: str, database: str | None = None) -> str:
        return run(self.client_command(database), text)

    def start(self, command: list[str | Path]) -> None:
        log = self.folder / "server.log"
        with log.open("w") as out:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=clean_environment(), cwd=self.folder
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.client("SELECT 1")
                return
            except RuntimeError:
                time.sleep(0.1)
        raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")

    def database(self, name: str | None = None) -> Database:
        name = name or "d_" + uuid.uuid4().hex[:12]
        self.client(f"DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name};")
        return Database(self, name)


class MySql(Server):
    """MySQL, or MariaDB if that is the mysqld on PATH."""

    kind = "mysql"
    user = "root"
    password = "123456"
    stop_signal = signal.SIGKILL
    # Over TCP the password is needed; the private socket file, used for set-up, needs none.
    setup = f"""
        DROP USER IF EXISTS root@'127.0.0.1', root@'::1', ''@localhost;
        CREATE USER root@'127.0.0.1' IDENTIFIED BY '{password}';
        GRANT ALL ON *.* TO root@'127.0.0.1';
    """
    user_flags: Sequence[str] = ()

    def run_as(self, user: pwd.struct_passwd) -> None:
        self.user_flags = [f"--user={user.pw_name}"]

    def prepare(self) -> list[str | Path]:
        server = find_program("mysqld", "mariadbd")
        self.is_mariadb = "MariaDB" in run([server, "--version"])
        common = [
            "--no-defaults", *self.user_flags, f"--datadir={self.data}", f"--tmpdir={self.folder}",
            "--skip-name-resolve", "--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=0", "--innodb-flush-method=nosync",
        ]  # fmt: skip
        if self.is_mariadb:
            install = find_program("mariadb-install-db", "mysql_install_db")
            run([install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"], cwd=self.folder)
            own = ["--userstat=1"]
        else:
            run([server, *common, "--initialize-insecure"], cwd=self.folder)
            own = ["--mysqlx=0", "--skip-log-bin", "--cte-max-recursion-depth=100000000"]
        return [
            server, *common, *own, f"--socket={self.folder}/socket", f"--port={self.port}", "--bind-address=127.0.0.1",
            "--character-set-server=utf8mb4", "--default-time-zone=+00:00",
        ]  # fmt: skip

    def client_command(self, database: str | None = None) -> list[str | Path]:
        return [
            find_program("mysql", "mariadb"), "--no-defaults", f"--socket={self.folder}/socket", "--user=root",
            "--default-character-set=utf8mb4", "--batch", "--raw", "--skip-column-names", "--quick",
            *([f"--database={database}"] if database else []),
        ]  # fmt: skip

    def database(self, name: str | None = None) -> Database:
        database = super().database(name)
        if not self.is_mariadb:  # MariaDB has such tables built in.
            database.sql("""
                CREATE VIEW seq_1_to_5000 AS
                WITH RECURSIVE n (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n WHERE seq < 5000) SELECT seq FROM n
            """)
        return database

    def rows_served(self, database: str, table: str) -> int:
        """How many rows the server has read from a table so far, by its own counter."""
        if self.is_mariadb:
            counter = "rows_read FROM information_schema.table_statistics WHERE (table_schema, table_name)"
        else:
            counter = (
                "count_fetch FROM performance_schema.table_io_waits_summary_by_table WHERE (object_schema, object_name)"
            )
        return int(self.client(f"SELECT {counter} = ('{database}', '{table}')") or 0)


class Postgres(Server):
    kind = "postgresql"
    user = "analyst"
    password = "pg-" + secrets.token_hex(8)
    stop_signal = signal.SIGQUIT
    setup = f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'"

    launcher: Sequence[str] = ()

    def run_as(self, user: pwd.struct_passwd) -> None:
        # PostgreSQL refuses root and finds its files by absolute paths, so it keeps root's access to folders.
        self.launcher = [
            "setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups",
            "--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override",
        ]  # fmt: skip

    def prepare(self) -> list[str | Path]:
        initdb: list[str | Path] = [
            *self.launcher, find_program("initdb"), "-D", self.data, "--username=owner", "--encoding=UTF8",
            "--locale=C", "--no-sync", "--auth-local=trust", "--auth-host=scram-sha-256",
        ]  # fmt: skip
        run(initdb, cwd=self.folder)
        return [
            *self.launcher, find_program("postgres"), "-D", self.data, "-p", str(self.port), "-h", "127.0.0.1",
            "-k", self.folder, "-c", "fsync=off", "-c", "timezone=UTC", "-c", "shared_buffers=16MB",
        ]  # fmt: skip

    def client_command(self, database: str | None = None) -> list[str | Path]:
        return [
            find_program("psql"), "-X", "-q", "-A", "-t", "-F", "\t", "-P", "null=NULL", "-v", "ON_ERROR_STOP=1",
            "-h", self.folder, "-p", str(self.port), "-U", "owner", "-d", database or "postgres",
        ]  # fmt: skip
