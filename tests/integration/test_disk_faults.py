"""Spill disks that are full, or that damage what they hold."""

import pytest
from pyspark import StorageLevel
from support import fails, one, rows

from tests.harness.fleet import wait_until
from tests.integration.test_failures import numbers_in_files, swap_unnoticed

# These spill on workers of 48 MB.
SORT_OVER = """SELECT max(length(l)) FROM (SELECT lag(s) OVER (PARTITION BY id % 99 ORDER BY id) AS l
    FROM (SELECT id, rpad(id, 200) AS s FROM {}))"""
SORT = SORT_OVER.format("range(0, 800000, 1, 4)")
RERUN = "Running a query again"


def states(spark):
    return [state for (state,) in rows(spark.sql("SELECT state FROM system.workers ORDER BY id"))]


@pytest.fixture
def two_small_workers(daemons):
    daemons.start_master()
    return daemons.add_workers(2, "--memory", "48m")


def test_cached_rows_that_come_back_damaged_from_disk_are_read_again(daemons, tmp_path):
    daemons.start_master()
    workers = daemons.add_workers(3)
    spark = daemons.session()
    numbers = numbers_in_files(spark, tmp_path / "in").persist(StorageLevel.DISK_ONLY)
    assert numbers.count() == 60
    for index in range(6):
        swap_unnoticed(tmp_path / f"in/{index}.csv", "99\n" * 10)
    assert workers[1].damage_disk() > 0
    assert rows(numbers.selectExpr("count(*)", "count_if(n = 99)")) == [(60, 20)]
    assert "came back damaged" in daemons.master.log() and "Lost worker" not in daemons.master.log()


def test_a_full_spill_disk_is_named_and_the_worker_lives(daemons):
    daemons.start_master()
    (worker,) = daemons.add_workers(1, "--memory", "48m")
    spark = daemons.session()
    kept = spark.range(1000).cache()
    assert kept.count() == 1000
    worker.fill_disk()
    for statement in [SORT, "CACHE TABLE t OPTIONS (storageLevel 'DISK_ONLY') AS SELECT rand() FROM range(99)"]:
        with fails("SPILL_FAILED") as failure:
            spark.sql(statement).collect()
        assert str(worker.spill_dir) in str(failure.value)
    assert kept.count() == 1000
    worker.free_disk()
    assert one(spark.sql(SORT)) == 200


def test_damaged_spills_and_results_never_reach_the_client(daemons):
    daemons.start_master()
    (worker,) = daemons.add_workers(1, "--memory", "32m")
    query = "SELECT id, rpad(id, 400) AS text FROM range(250000)"
    received = daemons.session().sql(query).toLocalIterator()
    next(received)
    assert worker.damage_disk() > 0
    with fails("CORRUPT_BATCH"):
        assert all(row.text == str(row.id).ljust(400) for row in received)


def test_work_and_cached_rows_leave_a_full_disk_and_return_when_it_has_room(daemons, two_small_workers):
    spark = daemons.session()
    spark.sql("CACHE TABLE drawn AS SELECT id, uuid() AS drawn FROM range(0, 800000, 1, 4) WHERE id % 8 = 0")
    snapshot = "SELECT count(*), min(drawn), max(drawn) FROM drawn"
    before = rows(spark.sql(snapshot))
    two_small_workers[0].fill_disk()
    assert one(spark.sql(SORT_OVER.format("(SELECT explode(sequence(id, id + 7)) AS id FROM drawn)"))) == 200
    assert states(spark) == ["disk_failed", "alive"]
    assert one(spark.sql(SORT)) == 200
    assert daemons.master.log().count(RERUN) == 1
    two_small_workers[0].free_disk()
    wait_until(lambda: one(spark.sql("SELECT min(cache_memory_bytes) FROM system.workers")) > 100_000)
    daemons.master.await_log("on workers 1, 2")
    assert states(spark) == ["alive", "alive"]
    assert rows(spark.sql(snapshot)) == before


def test_a_worker_with_a_full_disk_works_when_no_other_is_left(daemons, two_small_workers):
    spark = daemons.session()
    two_small_workers[0].fill_disk()
    assert one(spark.sql(SORT)) == 200
    two_small_workers[1].kill()
    assert one(spark.sql("SELECT sum(id) FROM range(5)")) == 10
    with fails("SPILL_FAILED"):
        spark.sql(SORT).collect()


@pytest.mark.parametrize("room", [0, 1 << 20])
def test_a_query_that_fits_no_disk_fails_soon_and_costs_no_cache(daemons, two_small_workers, room):
    spark = daemons.session()
    spark.sql("CACHE TABLE drawn AS SELECT uuid() FROM range(0, 40, 1, 4)")
    drawn = spark.table("drawn")
    before = rows(drawn)
    for worker in two_small_workers:
        worker.fill_disk(room)
    with fails("SPILL_FAILED"):
        spark.sql(SORT).collect()
    assert daemons.master.log().count(RERUN) <= (1 if room else 2)
    assert rows(drawn) == before
