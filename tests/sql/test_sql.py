"""Runs every .test file below this folder, in each of its modes."""

from pathlib import Path

import pytest

from tests.harness.sql_runner import MODES, Script, empty_catalog

FOLDER = Path(__file__).parent
CASES = [
    pytest.param(script, MODES[mode], id=f"{script.path.relative_to(FOLDER).with_suffix('')}-{mode}")
    for script in map(Script, sorted(FOLDER.rglob("*.test")))
    for mode in script.modes
]


@pytest.mark.parametrize(("script", "mode"), CASES)
def test_sql(request, connect, tmp_path, script, mode):
    spark = connect(url=request.getfixturevalue("remote" if mode.two_workers else "one_worker_remote"))
    spark.client.disable_reattachable_execute()  # Saves several calls for each query.
    try:
        failures = script.run(spark, mode, tmp_path)
    finally:
        if script.changes_catalog():
            empty_catalog(spark)
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
