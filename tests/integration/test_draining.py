"""Workers that leave on SIGTERM, or join late, and the cached rows that follow them."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import bag, one, rows

from tests.harness.fleet import wait_until
from tests.integration.test_distribution import THRESHOLD, analyze, total
from tests.integration.test_failures import LONG

ROWS = """SELECT id, id % 5000 AS k, concat('city', id % 37) AS city, md5(string(id)) AS digest,
    nullif(id % 7, 0) / 4 AS share, array(named_struct('a', id, 'b', string(id % 3))) AS nested
    FROM range(0, 90000, 1, 6)"""
CACHES = {
    "plain": "SELECT * FROM files",
    "items": "SELECT /*+ REPARTITION(12, k) */ id, k, city FROM files",
    "orders": "SELECT /*+ REPARTITION(12, k) */ id AS k, digest FROM files WHERE id < 5000",
    "grouped": "SELECT digest, count(*) AS n FROM files GROUP BY digest",
    "sorted": "SELECT id, city FROM files ORDER BY city, id",
    "random": "SELECT id, rand() AS r FROM files",
    "tiny": "SELECT * FROM VALUES (1), (2) AS t(n)",
    "empty": "SELECT * FROM files WHERE id < 0",
}
CO_PARTITIONED_JOIN = "SELECT count(*), count(digest) FROM items JOIN orders USING (k)"


def cache_all_kinds(spark, folder):
    """Removes the files afterwards, so that no row can be read again."""
    spark.conf.set(THRESHOLD, -1)
    spark.conf.set("spark.sql.files.minPartitionNum", 6)
    spark.sql(ROWS).write.parquet(str(folder))
    spark.read.parquet(str(folder)).createTempView("files")
    for name, query in reversed(CACHES.items()):
        spark.sql(f"CACHE TABLE {name} AS {query}")
    shutil.rmtree(folder)


def contents(spark):
    hashes = "SELECT count(*), bit_xor(h) FROM (SELECT xxhash64(*, spark_partition_id()) AS h FROM {})"
    sums = {name: rows(spark.sql(hashes.format(name))) for name in CACHES}
    self_join = "SELECT count(*) FROM grouped JOIN (SELECT digest FROM plain) USING (digest)"
    return sums, rows(spark.sql("SELECT * FROM sorted LIMIT 5")), one(spark.sql(self_join))


def shares(spark, name):
    """The rows that each worker has of a cache."""
    return [share.rows for share in one(spark.sql(f"SELECT workers FROM system.cached_tables WHERE name = '{name}'"))]


def join_moves_nothing(spark):
    assert rows(spark.sql(CO_PARTITIONED_JOIN)) == [(90_000, 90_000)]
    report = analyze(spark, CO_PARTITIONED_JOIN)
    return total(report, "Shuffled") + total(report, "Broadcast") == 0


def source_bytes(spark):
    return one(spark.sql("SELECT sum(source_bytes) FROM system.queries"))


def states(spark):
    return [state for _, state in bag(spark.sql("SELECT id, state FROM system.workers"))]


def test_drained_workers_leave_their_tables_cached(daemons, tmp_path):
    daemons.start_master()
    workers = daemons.add_workers(5)
    spark = daemons.session()
    cache_all_kinds(spark, tmp_path / "files")
    before, read = contents(spark), source_bytes(spark)
    for leaving, left in [(workers[:1], 4), (workers[2:4], 2), (workers[4:], 1)]:
        for worker in leaving:
            worker.terminate()
        assert contents(spark) == before
        assert [worker.wait(30) for worker in leaving] == [0] * len(leaving)
        assert contents(spark) == before
        assert len(shares(spark, "plain")) == len(shares(spark, "items")) == left
        assert join_moves_nothing(spark)
    assert source_bytes(spark) == read > 0
    assert "Running a query again" not in daemons.master.log()


def test_late_workers_get_their_share_and_co_partitioned_tables_stay_together(daemons, tmp_path):
    early = daemons.start_worker()
    early.await_log("Cannot reach the master")
    daemons.start_master()
    spark = daemons.session()
    cache_all_kinds(spark, tmp_path / "files")
    before = contents(spark)
    held = one(spark.sql("SELECT cache_memory_bytes FROM system.workers"))
    daemons.add_workers(2)
    wait_until(lambda: all(len(shares(spark, name)) == 3 for name in ["plain", "items", "orders"]))
    assert shares(spark, "plain") == [30_000] * 3
    assert contents(spark) == before
    assert join_moves_nothing(spark)
    assert analyze(spark, "SELECT max(digest) FROM plain").count("worker") >= 3
    first = "SELECT cache_memory_bytes + query_memory_bytes FROM system.workers WHERE id = 1"
    wait_until(lambda: one(spark.sql(first)) < held)


def test_a_draining_worker_serves_the_rows_that_wait_on_it(daemons):
    daemons.start_master()
    workers = daemons.add_workers(3)
    spark = daemons.session()
    # Far more than the master and the client read ahead.
    query = "SELECT id, repeat(string(id), 2000) AS text FROM range(0, 16000, 1, 2)"
    received = spark.sql(query).toLocalIterator()
    assert next(received).id == 0
    for worker in workers[1:]:
        worker.terminate()
    assert workers[2].wait(30) == 0
    assert states(spark) == ["alive", "draining", "lost"]
    assert [row.id for row in received] == list(range(1, 16000))
    assert workers[1].wait(30) == 0


def test_workers_that_all_stop_at_once_finish_their_tasks_and_end(daemons):
    daemons.start_master()
    workers = daemons.add_workers(3)
    spark = daemons.session()
    spark.sql("CACHE TABLE t AS SELECT id FROM range(0, 3000000, 1, 6)")
    workers[0].send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(one, spark.sql("SELECT count(DISTINCT id % 1000003) FROM t"))
        with pytest.raises(TimeoutError):
            answer.result(timeout=0.5)
        for worker in workers:
            worker.terminate()
        daemons.master.await_log("Draining", 2)
        workers[0].send_signal(signal.SIGCONT)
        assert answer.result() == 1_000_003
    assert [worker.wait(30) for worker in workers] == [0, 0, 0]
    assert all("Drained" in worker.log() for worker in workers)
    daemons.add_workers(1)
    assert one(spark.sql("SELECT count(*) FROM t")) == 3_000_000


def test_a_drain_ends_at_its_time_limit_on_a_second_signal_or_with_the_master(daemons):
    daemons.start_master()
    (limited,), (signalled, orphaned) = daemons.add_workers(1, "--drain-timeout", 0.3), daemons.add_workers(2)
    spark = daemons.session()
    busy = "SELECT count_if(running_tasks > 0) FROM system.workers"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(daemons.session().sql(LONG).collect)
        wait_until(lambda: one(spark.sql(busy)) == 3)
        signalled.terminate()
        signalled.await_log("Draining")
        assert states(spark) == ["alive", "draining", "alive"]
        signalled.terminate()
        assert signalled.wait(30) == 0
        wait_until(lambda: "Running a query again" in daemons.master.log() and one(spark.sql(busy)) == 2)
        limited.terminate()
        assert limited.wait(30) == 0 and "before the drain has ended" in limited.log()
        daemons.master.kill()
        orphaned.terminate()
        assert orphaned.wait(30) == 0
        assert running.exception(60)


def test_lost_replicas_are_replaced(daemons, tmp_path):
    daemons.start_master("--worker-timeout", 2)
    workers = daemons.add_workers(3)
    spark = daemons.session()
    query = "SELECT id, rand() AS r FROM range(0, 6000, 1, 6)"
    spark.sql(f"CACHE TABLE t OPTIONS (storageLevel 'MEMORY_AND_DISK_2') AS {query}")
    snapshot = "SELECT filled_at FROM system.cached_tables"
    before = bag(spark.table("t")), one(spark.sql(snapshot))
    assert shares(spark, "t") == [4000] * 3
    workers[0].kill()
    wait_until(lambda: shares(spark, "t") == [6000] * 2)
    workers[2].kill()
    assert (bag(spark.table("t")), one(spark.sql(snapshot))) == before
