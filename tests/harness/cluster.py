"""The hearth command, and real clusters on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self, cast

from pyspark.sql import SparkSession

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("HEARTH_BIN", ROOT / "build" / "bin")).resolve()

# PySpark's session finaliser shuts down a thread pool that all sessions share, and can deadlock
# if the garbage collector runs it in the middle of a query. So no session is ever let go.
_ALL_SESSIONS: list[SparkSession] = []


def hearth(*args: object, check: bool = True, timeout: float = 120, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the hearth command. `options` go to subprocess.run."""
    command = [str(BIN / "hearth"), *map(str, args)]
    options.setdefault("input", "")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout, **options)
    if check and done.returncode != 0:
        raise RuntimeError(f"hearth {args[0]} exited with {done.returncode}: {done.stderr}")
    return done


def open_session(url: str, builder: Any = None) -> SparkSession:
    """A new session in the UTC zone."""
    builder = builder or SparkSession.builder
    session: SparkSession = builder.remote(url).create()
    _ALL_SESSIONS.append(session)
    # By default the client retries for ten minutes, which makes a dead server look like a hang.
    for policy in cast(Any, session).client.get_retry_policies():
        policy.max_retries = 3
    session.conf.set("spark.sql.session.timeZone", "UTC")
    # Keeps stack traces out of error messages, so that no test can match on one.
    session.conf.set("spark.sql.connect.serverStacktrace.enabled", False)
    return session


def process_status(pid: int, field: str, file: str = "status") -> int:
    """One number from a process's file in /proc. Sizes are in bytes."""
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    _, number, *unit = next(line for line in lines if line.startswith(field + ":")).split()
    return int(number) * (1024 if unit else 1)


class Cluster:
    """A master and its workers, as processes. A context manager, which stops them and removes their state."""

    def __init__(
        self, workers: int = 2, cores: int = 1, memory: str | None = None, env: dict[str, str] | None = None
    ) -> None:
        self.flags = ["--workers", workers, "--cores", cores, *(["--memory", memory] if memory else [])]
        self.env = {**os.environ, **(env or {})}

    def __enter__(self) -> Self:
        self.state_dir = Path(tempfile.mkdtemp(prefix="hearth-cluster-"))
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._command("stop", check=False)
        finally:
            shutil.rmtree(self.state_dir, ignore_errors=True)

    def start(self) -> None:
        self._command("start", *self.flags, "--port", 0)
        self.url = self._command("url").strip()

    def stop(self) -> None:
        """Keeps the state, so that start() can follow."""
        self._command("stop")

    def status(self) -> Any:
        return json.loads(self._command("status", "--json"))

    def worker_memory(self, field: str = "VmRSS") -> int:
        """The bytes that all workers have resident; with "VmHWM", their peaks."""
        return sum(process_status(worker["pid"], field) for worker in self.status()["workers"])

    def cpu_seconds(self) -> float:
        """What the master and the workers have used since they started."""
        status = self.status()
        # Linux's id for a process's CPU clock, as clock_getcpuclockid(3) makes it.
        return sum(time.clock_gettime(~daemon["pid"] << 3 | 2) for daemon in [status["master"], *status["workers"]])

    def _command(self, *args: object, check: bool = True) -> str:
        return hearth("cluster", *args, "--state-dir", self.state_dir, check=check, env=self.env).stdout
