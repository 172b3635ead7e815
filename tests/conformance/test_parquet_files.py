"""Public Parquet test files, against Spark's answers. They lie outside the project, in ../shared/conformance."""

import subprocess
import sys
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "conformance"


def test_every_file_reads_as_in_spark(remote):
    command = [sys.executable, CORPUS / "run.py", remote, CORPUS / "cases" / "parquet-files.jsonl"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
