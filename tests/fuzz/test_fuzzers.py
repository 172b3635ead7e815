"""Every build runs the fuzzers' seeds. With --fuzz SECONDS, the sanitized build searches on from them."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fuzz.seeds import SEEDS, write_seeds
from tests.harness.cluster import BIN
from tests.harness.sanitizers import SANITIZED

PROGRAMS = BIN.parent / "fuzz"
# The master parses on a stack of this size.
STACK_KILOBYTES = 256 << 10


def start(fuzzer, folder, *args):
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            ["sh", "-c", f'ulimit -s {STACK_KILOBYTES} && exec "$@"', "sh", PROGRAMS / f"{fuzzer}_fuzzer", *args],
            cwd=folder,
            stderr=log,
            env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=32", "UBSAN_OPTIONS": "halt_on_error=1"},
        )


def log_of(folder):
    return (folder / "log").read_text(errors="replace")


@pytest.mark.parametrize("fuzzer", SEEDS)
def test_seeds(fuzzer, tmp_path):
    names = [path.name for path in write_seeds(fuzzer, tmp_path)]
    assert start(fuzzer, tmp_path, *names).wait() == 0, log_of(tmp_path)[-4000:]


def test_search(request):
    """One runs on each core. Each keeps its corpus, log and findings in a folder beside its program."""
    seconds = request.config.getoption("fuzz")
    if not seconds:
        pytest.skip("needs --fuzz SECONDS")
    assert SANITIZED, "--fuzz needs HEARTH_PRESET=sanitize"

    def search(fuzzer):
        write_seeds(fuzzer, PROGRAMS / fuzzer / "corpus")
        limits = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=60", "-malloc_limit_mb=256"]
        return start(fuzzer, PROGRAMS / fuzzer, *limits, "-print_final_stats=1", "corpus").wait()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as cores:
        failed = [fuzzer for fuzzer, status in zip(SEEDS, cores.map(search, SEEDS), strict=True) if status != 0]
    for fuzzer in SEEDS:
        print(fuzzer, *re.findall(r"number_of_executed_units: (\d+)", log_of(PROGRAMS / fuzzer)), "executions")
    assert not failed, "\n".join(log_of(PROGRAMS / fuzzer)[-4000:] for fuzzer in failed)
