"""A master and workers that a test starts, harms and stops one by one."""

import itertools
import os
import resource
import secrets
import signal
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, cast

from pyspark.sql import SparkSession

from tests.harness.cluster import BIN, open_session
from tests.harness.console import wait_for
from tests.harness.databases import free_port
from tests.harness.proxy import Proxy

CRASH_SIGNALS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    wait_for(condition, seconds=seconds)


class Process(subprocess.Popen[bytes]):
    def __init__(self, program: str, flags: list[object], log_file: Path) -> None:
        self.log_file = log_file
        # Through a pipe, since a limit on the size of files would hit the log too.
        self._logger = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=(log := log_file.open("wb")))
        super().__init__([BIN / program, *map(str, flags)], stderr=self._logger.stdin)
        log.close()
        assert self._logger.stdin
        self._logger.stdin.close()

    def log(self) -> str:
        return self.log_file.read_text()

    def await_log(self, text: str, times: int = 1) -> None:
        wait_until(lambda: self.log().count(text) >= times)

    def end(self) -> None:
        self.kill()
        self.wait()
        self._logger.wait()


class Worker(Process):
    """With `proxied`, others reach it through `inbound`, and it reaches the master through `outbound`."""

    def __init__(self, folder: Path, master_port: int, flags: list[object], proxied: bool) -> None:
        self.spill_dir = folder
        folder.mkdir()
        self.proxies: list[Proxy] = []
        if proxied:
            self.inbound, self.outbound = self.proxies = [Proxy(free_port()), Proxy(master_port)]
            flags = [*flags, "--port", self.inbound.target, "--advertise-port", self.inbound.port]
            master_port = self.outbound.port
        flags = ["--master", f"127.0.0.1:{master_port}", "--spill-dir", folder, *flags]
        if "--cores" not in flags:
            flags += ["--cores", 1]
        super().__init__("hearth-worker", flags, folder.with_suffix(".log"))

    def fill_disk(self, room: int = 0) -> None:
        """Makes each write to a file fail, beyond its first `room` bytes."""
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (room, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))

    def free_disk(self) -> None:
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, resource.getrlimit(resource.RLIMIT_FSIZE))

    def damage_disk(self) -> int:
        """Changes a byte in each page that it has spilled, and returns how many that were."""
        pages = 0
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            if not os.path.realpath(link).startswith(f"{self.spill_dir.resolve()}/"):
                continue
            with link.open("r+b", buffering=0) as file:
                for offset in range(0, os.fstat(file.fileno()).st_size, 4096):
                    if any(start := os.pread(file.fileno(), 64, offset)):
                        pages += os.pwrite(file.fileno(), bytes([start[0] ^ 0x55]), offset)
        return pages

    def end(self) -> None:
        super().end()
        for proxy in self.proxies:
            proxy.close()


class Fleet:
    """A context manager, which kills what is left, and fails if any has crashed.

    The master's port stays the same, and may be used before it runs.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state_dir = folder / "state"
        self.state_dir.mkdir(mode=0o700, parents=True)
        self.port = free_port()
        token = secrets.token_hex(24)
        (self.state_dir / "token").touch(0o600)
        (self.state_dir / "token").write_text(token)
        self.url = f"sc://localhost:{self.port}/;token={token}"
        self._started: list[Process] = []
        self._sessions: list[SparkSession] = []
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # PySpark goes on calling a session that was never stopped.
        for session in self._sessions:
            for policy in cast(Any, session).client.get_retry_policies():
                policy.max_retries = 0
            with warnings.catch_warnings(action="ignore"):
                session.stop()
        for daemon in self._started:
            daemon.end()
        crashes = [daemon.log()[-4000:] for daemon in self._started if -daemon.returncode in CRASH_SIGNALS]
        assert not crashes, "\n".join(crashes)

    def start_master(self, *flags: object) -> Process:
        log_file = self.folder / f"master-{next(self._numbers)}.log"
        self.master = Process("hearth-master", ["--state-dir", self.state_dir, "--port", self.port, *flags], log_file)
        self._started.append(self.master)
        self.master.await_log("Listening on")
        return self.master

    def start_worker(self, *flags: object, proxied: bool = False) -> Worker:
        """Returns at once."""
        folder = self.folder / f"worker-{next(self._numbers)}"
        worker = Worker(folder, self.port, ["--token-file", self.state_dir / "token", *flags], proxied)
        self._started.append(worker)
        return worker

    def add_workers(self, count: int, *flags: object, proxied: bool = False) -> list[Worker]:
        """Returns when they have registered, in this order."""
        workers = []
        for _ in range(count):
            workers.append(self.start_worker(*flags, proxied=proxied))
            workers[-1].await_log("Registered")
        return workers

    def session(self) -> SparkSession:
        self._sessions.append(open_session(self.url))
        return self._sessions[-1]
