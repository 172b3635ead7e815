"""All of TPC-H at a small scale gives DuckDB's answers."""

import pytest

from bench import data, engines, race


@pytest.fixture(scope="module")
def dataset():
    # At smaller scales some queries find no rows.
    return data.tpch(0.05)


@pytest.fixture(scope="module")
def expected(dataset):
    answers = race.duckdb_answers(dataset)
    assert all(answer.rows and None not in answer.rows[0] for answer in answers.values())
    return answers


@pytest.mark.parametrize("cached", [True, False], ids=["cached", "parquet"])
def test_embedded(dataset, expected, cached):
    assert race.differences(dataset, engines.embedded_answers(dataset, cached), expected) == []


@pytest.mark.parametrize("cached", [True, False], ids=["cached", "parquet"])
def test_two_workers(spark, dataset, expected, cached):
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "500k")  # As at scale 1: some joins shuffle.
    assert race.differences(dataset, engines.session_answers(spark, dataset, cached), expected) == []
