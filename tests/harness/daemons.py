"""hearth-master and hearth-worker, started by hand as an operator would."""

import os
import subprocess
from pathlib import Path
from typing import Self

from tests.harness.cluster import BIN
from tests.harness.console import wait_for
from tests.harness.databases import free_port


def run_daemon(role: str, *flags: object, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """For one that ends by itself."""
    command = [str(BIN / f"hearth-{role}"), *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, timeout=30, env={**os.environ, **(env or {})})


class Daemon:
    """A context manager, which kills it. It gets a free port."""

    def __init__(self, role: str, folder: Path, *flags: object, env: dict[str, str] | None = None) -> None:
        self.role, self.port, self.env = role, free_port(), env or {}
        self.flags = ["--port", str(self.port), *map(str, flags)]
        self.log = folder / f"{role}-{self.port}.log"

    def __enter__(self) -> Self:
        with self.log.open("a") as log:
            command = [str(BIN / f"hearth-{self.role}"), *self.flags]
            self.process = subprocess.Popen(command, stderr=log, env={**os.environ, **self.env})
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def probe(self, kind: str) -> subprocess.CompletedProcess[str]:
        return run_daemon(self.role, *self.flags, "--probe", kind, env=self.env)

    def wait_until(self, kind: str = "ready") -> Self:
        wait_for(lambda: self.process.poll() is not None or self.probe(kind).returncode == 0)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def wait_to_log(self, text: str) -> None:
        wait_for(lambda: text in self.log.read_text(), seconds=30)
