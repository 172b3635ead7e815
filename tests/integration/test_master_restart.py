"""What a master finds on the workers of the one before it."""

import shutil
import signal

from support import bag, one, rows, rows_served, write

from tests.harness.fleet import wait_until
from tests.integration.test_distribution import THRESHOLD, analyze, total
from tests.integration.test_draining import source_bytes
from tests.integration.test_failures import numbers_in_files, swap_unnoticed

COUNTS = "SELECT count(*), count_if(n = 99) FROM numbers"


def cache_numbers(spark, folder):
    """Afterwards each number that is read again from the files comes out as 99."""
    numbers_in_files(spark, folder)
    spark.sql(f"CREATE TABLE numbers (n INT) USING csv LOCATION '{folder}'")
    spark.sql("CACHE TABLE numbers")
    for index in range(6):
        swap_unnoticed(folder / f"{index}.csv", "99\n" * 10)


def restart(daemons, *flags, how=signal.SIGKILL, meanwhile=lambda: None):
    daemons.master.send_signal(how)
    daemons.master.wait(30)
    meanwhile()
    daemons.start_master(*flags)
    return daemons.session()


def cached(spark):
    return bag(spark.sql("SELECT name, filled FROM system.cached_tables"))


def test_caches_of_catalog_tables_outlast_a_crash_and_a_restart(daemons, tmp_path):
    daemons.start_master()
    workers = daemons.add_workers(3)
    spark = daemons.session()
    for name, query in [("items", "id % 900 AS k FROM range(9000)"), ("orders", "id AS k FROM range(900)")]:
        spark.sql(f"CREATE VIEW {name} AS SELECT /*+ REPARTITION(8, k) */ {query}")
        spark.catalog.cacheTable(name)
        assert spark.table(name).count() > 0
    cache_numbers(spark, tmp_path / "numbers")
    spark.sql("CACHE TABLE temporary AS SELECT md5(string(id)) FROM range(0, 900000, 1, 3)")
    details = "SELECT name, storage_level, filled_at, rows, stored_bytes, workers FROM system.cached_tables"
    before = sorted(rows(spark.sql(details + " WHERE name <> 'temporary'")))

    for how in [signal.SIGKILL, signal.SIGTERM]:
        spark = restart(daemons, how=how)
        spark.conf.set(THRESHOLD, -1)
        assert rows(spark.sql(COUNTS)) == [(60, 0)]
        join = "SELECT count(*) FROM items JOIN orders USING (k)"
        assert one(spark.sql(join)) == 9000 and total(analyze(spark, join), "Shuffled") == 0
        assert sorted(rows(spark.sql(details))) == before
        assert source_bytes(spark) == 0
    assert one(spark.sql("SELECT max(query_memory_bytes + cache_memory_bytes) FROM system.workers")) < 4 << 20

    workers[0].terminate()
    assert workers[0].wait(30) == 0
    spark.sql("UNCACHE TABLE orders")
    spark = restart(daemons)
    assert rows(spark.sql(COUNTS)) == [(60, 0)]
    assert cached(spark) == [("items", True), ("numbers", True)]
    spark.sql("INSERT INTO numbers VALUES (1)")
    assert rows(spark.sql(COUNTS)) == [(61, 60)]


def test_only_the_share_of_a_worker_that_does_not_return_is_read_again(daemons, tmp_path):
    daemons.start_master()
    workers = daemons.add_workers(3)
    cache_numbers(daemons.session(), tmp_path / "numbers")
    spark = restart(daemons, "--worker-timeout", 3, meanwhile=workers[1].kill)
    assert rows(spark.sql(COUNTS)) == [(60, 20)]


def test_rows_of_files_that_changed_meanwhile_are_not_adopted(daemons, tmp_path):
    daemons.start_master()
    daemons.add_workers(2)
    cache_numbers(daemons.session(), tmp_path / "numbers")
    spark = restart(daemons, meanwhile=lambda: write(tmp_path / "numbers/new.csv", "1\n"))
    assert cached(spark) == [("numbers", False)]
    assert rows(spark.sql(COUNTS)) == [(61, 60)]
    spark = restart(daemons, meanwhile=lambda: shutil.rmtree(tmp_path / "numbers"))
    wait_until(lambda: one(spark.sql("SELECT sum(cache_memory_bytes) FROM system.workers")) == 0)
    assert ("numbers", True) not in cached(spark)


def test_a_damaged_file_of_records_costs_only_the_caches(daemons, tmp_path):
    daemons.start_master()
    daemons.add_workers(1)
    cache_numbers(daemons.session(), tmp_path / "numbers")
    spark = restart(daemons, meanwhile=lambda: write(daemons.state_dir / "caches.db", "nonsense" * 1000))
    assert (cached(spark), rows(spark.sql(COUNTS))) == ([], [(60, 60)])


def test_a_database_table_is_adopted_unless_it_was_written_to(daemons, mysql):
    mysql.sql("CREATE TABLE numbers (n INT); INSERT INTO numbers VALUES (1), (2)")
    daemons.start_master("--worker-timeout", 2)
    first, _ = daemons.add_workers(2)
    spark = daemons.session()
    options = ", ".join(f"{key} '{value}'" for key, value in mysql.options(dbtable="numbers").items())
    spark.sql(f"CREATE TABLE numbers USING jdbc OPTIONS ({options})")
    spark.sql("CACHE TABLE numbers")
    served = rows_served(mysql, "numbers")
    spark = restart(daemons, "--worker-timeout", 2)
    assert (rows(spark.sql(COUNTS)), rows_served(mysql, "numbers")) == ([(2, 0)], served)

    # The worker with the rows never hears that they are stale.
    first.send_signal(signal.SIGSTOP)
    daemons.master.await_log("Lost worker 1")
    spark.sql("INSERT INTO numbers VALUES (99)")
    spark = restart(daemons, meanwhile=lambda: first.send_signal(signal.SIGCONT))
    assert rows(spark.sql(COUNTS)) == [(3, 1)]
