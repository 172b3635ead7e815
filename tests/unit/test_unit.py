"""Runs the GoogleTest program that is built from each folder here."""

import subprocess
from pathlib import Path

import pytest

from tests.harness.cluster import BIN

COMPONENTS = sorted({source.parent.name for source in Path(__file__).parent.glob("*/*.cc")})


@pytest.mark.parametrize("component", COMPONENTS)
def test_unit(component, tmp_path):
    program = BIN.parent / "unit" / f"{component}_test"
    done = subprocess.run(
        [program, "--gtest_brief=1"], cwd=tmp_path, capture_output=True, errors="replace", timeout=300
    )
    if done.returncode != 0:
        pytest.fail(f"{program} exited with {done.returncode}:\n{done.stdout}{done.stderr}", pytrace=False)
