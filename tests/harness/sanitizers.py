"""Gathers what the sanitizers report in any process that the tests start, daemons included."""

import os
from pathlib import Path

import pytest

from tests.harness.cluster import BIN

# Such programs are several times slower and larger, so their speed and resident memory mean nothing.
SANITIZED = BIN.parent.name == "sanitize"


def send_reports_to(folder: Path) -> None:
    # The prebuilt Protobuf grows containers without telling the sanitizer.
    shared = f"log_path={folder / 'report'}:allow_addr2line=1"
    os.environ["ASAN_OPTIONS"] = f"{shared}:handle_abort=1:detect_container_overflow=0:allocator_may_return_null=1"
    os.environ["UBSAN_OPTIONS"] = f"{shared}:print_stacktrace=1"


def fail_on_reports(folder: Path) -> None:
    """On those since the last call."""
    reports = ""
    for path in sorted(folder.iterdir()):
        # A process that goes on keeps its file open, and writes past what is cut off here.
        reports += path.read_text(errors="replace").lstrip("\0")
        os.truncate(path, 0)
    if reports:
        pytest.fail(reports, pytrace=False)
