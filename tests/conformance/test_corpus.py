"""Spark's own SQL tests and public Parquet files, against Spark's answers. They lie in ../shared/conformance."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.cluster import ROOT, Cluster

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "conformance"


def score(url, *files):
    command = [sys.executable, CORPUS / "run.py", url, *files, "--show", "wrong"]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def url():
    with Cluster(workers=2) as cluster:
        yield cluster.url


def test_every_parquet_file_reads_as_in_spark(url):
    done = score(url, CORPUS / "cases" / "parquet-files.jsonl")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_score_is_at_least_what_the_docs_say(url):
    done = score(url)
    total = re.search(r"TOTAL .*wrong (\d+).*row cases (\d+)/.*error cases (\d+)/", done.stdout)
    assert total, done.stdout + done.stderr
    wrong, rows, errors = map(int, total.groups())
    assert wrong == 0, done.stdout
    page = (ROOT / "docs" / "compatibility.md").read_text()
    for kind, matched in [("rows", rows), ("an error", errors)]:
        promised = re.search(rf"in which Spark gives {kind} \| ([\d,]+) of", page)
        assert matched >= int(promised[1].replace(",", "")), done.stdout
