"""Workers that die, hang or are busy, and queries that are cancelled."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark import StorageLevel
from support import fails, one, rows, write

from tests.harness.cluster import BIN, open_session
from tests.harness.fleet import wait_until
from tests.integration.test_daemons import lone_master

# Long enough to be cancelled, on any machine.
LONG = "SELECT max(id % 7) FROM range(0, 40000000000, 1, 4)"


def live(cluster, field):
    return [worker[field] for worker in cluster.status()["workers"] if worker["state"] == "alive"]


def numbers_in_files(spark, folder, files=6):
    """Each file is one partition of ten numbers."""
    for index in range(files):
        write(folder / f"{index}.csv", "".join(f"{index}{n}\n" for n in range(10)))
    spark.conf.set("spark.sql.files.minPartitionNum", files)
    return spark.read.csv(str(folder), "n int")


def swap_unnoticed(path, text):
    """Changes a file but not its size or time, so that a result tells whether it was read again."""
    before = path.stat()
    write(path, text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_worker_killed_mid_query_costs_only_its_partitions(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=3)
    spark = connect(url=cluster.url)
    numbers = numbers_in_files(spark, tmp_path).cache()
    assert numbers.count() == 60
    for index in range(6):
        swap_unnoticed(tmp_path / f"{index}.csv", "99\n" * 10)

    # A stopped worker holds the query up, so it is certain to die in the middle of it.
    victim = live(cluster, "pid")[1]
    os.kill(victim, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(rows, numbers.selectExpr("count(*)", "count_if(n = 99)"))
        with pytest.raises(TimeoutError):
            answer.result(timeout=0.5)
        os.kill(victim, signal.SIGKILL)
        assert answer.result() == [(60, 20)]
    assert len(live(cluster, "pid")) == 2


def test_a_lost_part_of_a_changed_source_starts_a_new_snapshot(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=2)
    spark = connect(url=cluster.url)
    numbers = numbers_in_files(spark, tmp_path).cache()
    assert numbers.count() == 60
    for index in range(6):
        write(tmp_path / f"{index}.csv", "1\n")
    os.kill(live(cluster, "pid")[0], signal.SIGKILL)
    wait_until(lambda: len(live(cluster, "pid")) == 1)
    assert rows(numbers) == [(1,)] * 6


def test_a_replicated_cache_outlives_a_worker_and_its_source(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=3)
    spark = connect(url=cluster.url)
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    numbers = numbers_in_files(spark, tmp_path).repartition(6, "n").persist(StorageLevel.MEMORY_AND_DISK_2)
    assert numbers.count() == 60
    for index in range(6):
        write(tmp_path / f"{index}.csv", "1\n")
    os.kill(live(cluster, "pid")[0], signal.SIGKILL)
    assert sorted(rows(numbers.join(spark.range(0, 90, 1, 4).toDF("n"), "n"))) == [(n,) for n in range(60)]


def test_a_write_that_loses_a_worker_commits_each_row_once(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=2)
    spark = connect(url=cluster.url)
    victim = live(cluster, "pid")[1]
    os.kill(victim, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(spark.range(0, 1000, 1, 4).write.parquet, str(tmp_path / "out"))
        wait_until(lambda: len(list(tmp_path.rglob("*.parquet"))) >= 2)
        os.kill(victim, signal.SIGKILL)
        written.result()
    assert sorted(rows(spark.read.parquet(str(tmp_path / "out")))) == [(n,) for n in range(1000)]


def test_busy_workers_delay_a_join_and_cancelling_frees_them(spark, connect, cluster):
    other = connect()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(other.sql(LONG).collect)
        try:
            wait_until(lambda: live(cluster, "running_tasks") == [1, 1])
            join = (
                "SELECT /*+ BROADCAST(b) */ count(*) FROM range(0, 1000, 1, 4) a JOIN range(0, 10, 1, 2) b USING (id)"
            )
            assert one(spark.sql(join)) == 10
        finally:
            other.interruptAll()
        with fails("OPERATION_CANCELED"):
            running.result()
    wait_until(lambda: live(cluster, "running_tasks") == [0, 0])
    wait_until(lambda: max(live(cluster, "memory_bytes")) < 8 * 2**20)


@contextlib.contextmanager
def lone_worker(state_dir, token_file=None):
    master = f"127.0.0.1:{(state_dir / 'port').read_text()}"
    flags = ["--master", master, "--cores", "1", "--token-file", token_file or state_dir / "token"]
    with subprocess.Popen([BIN / "hearth-worker", *flags], stderr=subprocess.PIPE, text=True) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def logs(worker, text):
    """Waits for the worker to log it."""
    return any(text in line for line in worker.stderr)


def test_a_hung_worker_is_dropped_and_returns_as_a_new_one(tmp_path):
    with (
        lone_master(tmp_path, "--worker-timeout", "1.5") as (_, url),
        lone_worker(tmp_path) as steady,
        lone_worker(tmp_path) as hung,
    ):
        assert logs(steady, "Registered") and logs(hung, "Registered")
        spark = open_session(url)
        numbers = spark.range(0, 100, 1, 4).cache()
        assert numbers.count() == 100
        hung.send_signal(signal.SIGSTOP)
        assert numbers.distinct().count() == 100
        hung.send_signal(signal.SIGCONT)
        assert logs(hung, "Registered")
        steady.terminate()
        assert steady.wait(timeout=10) == 0
        assert numbers.count() == 100
        spark.stop()


def test_a_worker_with_the_wrong_token_gets_no_work(tmp_path):
    wrong = write(tmp_path / "wrong", "guess")
    with lone_master(tmp_path, "--worker-timeout", "0.3") as (_, url), lone_worker(tmp_path, wrong) as worker:
        assert logs(worker, "NOT_AUTHENTICATED")
        spark = open_session(url)
        with fails("NO_WORKERS"):
            spark.range(3).collect()
        spark.stop()


def test_one_shuffle_partition_spills_a_build_side_of_four_times_the_budget(daemons):
    daemons.start_master()
    daemons.add_workers(2, "--memory", "32m")
    spark = daemons.session()
    spark.conf.set("spark.sql.shuffle.partitions", 1)
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    side = "SELECT id, concat(repeat('x', 994), 100000 + id) AS s FROM range(0, 135000, 1, 4)"
    join = f"SELECT count(*), count_if(a.s < b.s) FROM ({side}) a JOIN ({side}) b ON a.id = 134999 - b.id"
    assert rows(spark.sql(join)) == [(135_000, 67_500)]
    assert one(spark.sql("SELECT max(spilled_bytes) FROM system.queries")) > 128 << 20
