"""Runs a command into a pipe, and measures it."""

import os
import subprocess
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True)
class Drained:
    seconds: float
    peak_bytes: int
    output_bytes: int
    checksum: int


def _peak_bytes(pid: int) -> int:
    """0 once it has ended. The peak that wait4 gives would include that of this process, which forked it."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:"))


def drain(command: list[str]) -> Drained:
    start = time.perf_counter()
    size = checksum = peak = next_sample = 0
    env = {name: value for name, value in os.environ.items() if name != "SPARK_REMOTE"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=env) as process:
        assert process.stdout and process.stderr
        while piece := os.read(process.stdout.fileno(), SAMPLE_BYTES):
            size += len(piece)
            checksum = zlib.crc32(piece, checksum)
            if size >= next_sample:
                peak = max(peak, _peak_bytes(process.pid))
                next_sample += SAMPLE_BYTES
        errors = process.stderr.read().decode()
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}: {errors}")
    return Drained(time.perf_counter() - start, peak, size, checksum)
