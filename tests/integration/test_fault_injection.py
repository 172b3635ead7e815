"""Harms the workers of a real cluster, one seeded fault after another, while all kinds of statement keep running.

--faults gives their number, and the first of --seeds the seed. With -s it prints what happened.
"""

import collections
import contextlib
import itertools
import random
import shutil
import signal
import threading
import time

import duckdb
import pyarrow as pa
from pyspark.errors import PySparkException
from support import data_files, one, rows

from tests.harness.fleet import wait_until
from tests.harness.sanitizers import SANITIZED
from tests.integration.test_distribution import THRESHOLD

WORKERS = 3
FACTS = "SELECT id, id * 7919 % 25013 AS k, id % 101 AS g, md5(CAST(id AS STRING)) AS s FROM range(60000) AS r(id)"
SUMMARY = "SELECT count(*), sum(id), sum(k * g), max(s), count(DISTINCT g) FROM {}"
SHUFFLE = "SELECT count(*), sum(a.id), min(b.s) FROM facts a JOIN facts b ON a.k = b.id AND a.s < b.s"
BROADCAST = """SELECT /*+ BROADCAST(b) */ count(*), sum(a.g * b.g), max(b.s)
    FROM facts a JOIN (SELECT * FROM facts WHERE id % 4 = 0) b ON a.k = b.id"""


class Statements:
    """Each method checks one round of one kind of work. No two of them read the same files, or would share a cache."""

    def __init__(self, spark, folder):
        self.folder = folder
        spark.sql(FACTS).repartition(6).write.parquet(str(folder / "facts"))
        for name in ["facts", "kept", "on_disk", "refilled"]:
            if name != "facts":
                shutil.copytree(folder / "facts", folder / name)
            spark.sql(f"CREATE TABLE {name} USING parquet LOCATION '{folder / name}'")
        spark.sql("CREATE VIEW by_key AS SELECT /*+ REPARTITION(12, k) */ * FROM facts WHERE id >= 0")
        spark.sql("CACHE TABLE kept")
        spark.sql("CACHE TABLE on_disk OPTIONS (storageLevel 'DISK_ONLY')")
        spark.sql("CACHE TABLE by_key OPTIONS (storageLevel 'MEMORY_AND_DISK_2')")
        for name in ["replaced", "appended"]:
            spark.sql(f"CREATE TABLE {name} (round BIGINT, id BIGINT) USING parquet LOCATION '{folder / name}'")
        spark.sql("CACHE TABLE replaced")
        self.reference = duckdb.connect(config={"threads": 1})
        self.reference.sql(f"CREATE TABLE facts AS {FACTS}")
        self.summary, self.shuffled, self.broadcasted = (
            self.reference.sql(query).fetchall() for query in [SUMMARY.format("facts"), SHUFFLE, BROADCAST]
        )
        self.first_ids = pa.chunked_array([range(40_000)])
        self.rounds_appended = []

    def scan(self, spark, _):
        assert rows(spark.sql(SUMMARY.format("facts"))) == self.summary

    def fill(self, spark, number):
        spark.sql("UNCACHE TABLE refilled")
        spark.sql(f"CACHE TABLE refilled OPTIONS (storageLevel '{['MEMORY_AND_DISK', 'DISK_ONLY'][number % 2]}')")
        assert rows(spark.sql(SUMMARY.format("refilled"))) == self.summary

    def cached(self, spark, number):
        assert rows(spark.sql(SUMMARY.format(["kept", "on_disk", "by_key"][number % 3]))) == self.summary
        assert one(spark.sql("SELECT count(*) FROM by_key JOIN range(0, 25013, 1, 4) r ON k = r.id")) == 60_000

    def shuffle(self, spark, _):
        assert rows(spark.sql(SHUFFLE)) == self.shuffled

    def broadcast(self, spark, _):
        assert rows(spark.sql(BROADCAST)) == self.broadcasted

    def fetch(self, spark, _):
        """Large enough to wait on the workers, and small enough for the first response."""
        result = spark.sql("SELECT id, s FROM facts WHERE id < 40000 ORDER BY id").toArrow()
        assert result["id"].equals(self.first_ids)

    def write(self, spark, number):
        """A write that fails must leave nothing, which the next round would find."""
        spark.sql(f"INSERT OVERWRITE replaced SELECT {number}, id FROM facts")
        query = "SELECT round, count(*), sum(id) FROM {} GROUP BY round ORDER BY round"
        assert rows(spark.sql(query.format("replaced"))) == [(number, *self.summary[0][:2])]
        starts_over = number % 5 == 0
        spark.sql(f"INSERT {'OVERWRITE' if starts_over else 'INTO'} appended SELECT {number}, id FROM facts")
        self.rounds_appended = [number] if starts_over else [*self.rounds_appended, number]
        files = [str(file) for file in data_files(self.folder / "appended")]
        written = self.reference.sql(query.format(f"read_parquet({files})")).fetchall()
        assert written == [(appended, *self.summary[0][:2]) for appended in self.rounds_appended]


class Workload:
    """Runs each kind of work over and over, on a thread and a session of its own."""

    KINDS = ["scan", "fill", "cached", "shuffle", "broadcast", "fetch", "write"]

    def __init__(self, daemons, statements):
        self.rounds = dict.fromkeys(self.KINDS, 0)
        self.failures = []
        self.refused_writes = 0
        self.disk_was_full = 0.0  # Until this time.
        self.stopping = False
        self.threads = [
            threading.Thread(target=self.repeat, args=(kind, daemons.session(), statements), daemon=True)
            for kind in self.KINDS
        ]
        for thread in self.threads:
            thread.start()

    def repeat(self, kind, spark, statements):
        spark.conf.set(THRESHOLD, -1)
        spark.conf.set("spark.sql.files.minPartitionNum", 6)
        while not self.stopping:
            started = time.monotonic()
            try:
                getattr(statements, kind)(spark, self.rounds[kind])
            except Exception as error:
                condition = error.getCondition() if isinstance(error, PySparkException) else None
                if kind == "write" and condition == "TASK_WRITE_FAILED" and started < self.disk_was_full:
                    self.refused_writes += 1
                else:
                    self.failures.append(f"{kind}: {error!r}")
            self.rounds[kind] += 1

    def await_rounds_in_progress(self):
        before = dict(self.rounds)
        wait_until(lambda: all(self.rounds[kind] > before[kind] for kind in self.KINDS), 120)

    def stop(self):
        self.stopping = True
        for thread in self.threads:
            thread.join(120)
            assert not thread.is_alive()


class Faults:
    """Each method harms `victim` for as long as its context lasts."""

    KINDS = ["kill", "kill_all_others", "drain", "freeze", "silence", "silence_inbound", "silence_outbound"]
    KINDS += ["refuse", "silence_for_peers", "flip_bytes", "damage_disk", "fill_disk"]

    def __init__(self, daemons):
        self.daemons = daemons
        self.workers = daemons.add_workers(WORKERS, proxied=True)
        self.workload = None

    @contextlib.contextmanager
    def replaced(self, victims, how):
        for victim in victims:
            victim.send_signal(how)
        yield
        for victim in victims:
            assert victim.wait(120) == (0 if how == signal.SIGTERM else -how)
            victim.end()
            self.workers.remove(victim)
            self.workers.append(self.daemons.start_worker(proxied=True))

    def kill(self, victim):
        return self.replaced([victim], signal.SIGKILL)

    def kill_all_others(self, survivor):
        return self.replaced([worker for worker in self.workers if worker is not survivor], signal.SIGKILL)

    def drain(self, victim):
        return self.replaced([victim], signal.SIGTERM)

    @contextlib.contextmanager
    def freeze(self, victim):
        victim.send_signal(signal.SIGSTOP)
        yield
        victim.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def cut(self, proxies, harm):
        for proxy in proxies:
            harm(proxy)
        yield
        for proxy in proxies:
            proxy.heal()

    def silence(self, victim):
        return self.cut(victim.proxies, lambda proxy: proxy.silence())

    def silence_inbound(self, victim):
        return self.cut([victim.inbound], lambda proxy: proxy.silence())

    def silence_outbound(self, victim):
        return self.cut([victim.outbound], lambda proxy: proxy.silence())

    def refuse(self, victim):
        return self.cut(victim.proxies, lambda proxy: proxy.refuse())

    def silence_for_peers(self, victim):
        """The master's connection is the first, unless the worker has registered more than once."""
        return self.cut([victim.inbound], lambda proxy: proxy.silence(lambda connection: connection > 0))

    def flip_bytes(self, victim):
        return self.cut([victim.inbound], lambda proxy: setattr(proxy, "bytes_to_flip", 3))

    @contextlib.contextmanager
    def damage_disk(self, victim):
        victim.damage_disk()
        yield

    @contextlib.contextmanager
    def fill_disk(self, victim):
        self.workload.disk_was_full = float("inf")
        victim.fill_disk()
        yield
        victim.free_disk()
        self.workload.disk_was_full = time.monotonic()


def test_faults_give_no_wrong_answer_no_hang_and_no_partial_write(daemons, tmp_path, request):
    count = request.config.getoption("faults")
    dice = random.Random(int(request.config.getoption("seeds").split("-")[0]))
    daemons.start_master("--worker-timeout", 4 if SANITIZED else 1)
    faults = Faults(daemons)
    spark = daemons.session()
    spark.conf.set("spark.sql.files.minPartitionNum", 6)
    workload = faults.workload = Workload(daemons, Statements(spark, tmp_path))
    alive = "SELECT pid FROM system.workers WHERE state = 'alive'"
    shuffled_kinds = itertools.chain.from_iterable(
        dice.sample(Faults.KINDS, len(Faults.KINDS)) for _ in itertools.count()
    )
    injected = collections.Counter()
    started = time.monotonic()
    try:
        for number, kind in enumerate(itertools.islice(shuffled_kinds, count)):
            time.sleep(dice.uniform(0, 0.2))
            with getattr(faults, kind)(dice.choice(faults.workers)):
                # Some pass before the master notices, and the others last until all work has got round them.
                if dice.random() < 0.25:
                    time.sleep(dice.uniform(0, 1))
                else:
                    workload.await_rounds_in_progress()
            wait_until(lambda: {row.pid for row in spark.sql(alive).collect()} == {w.pid for w in faults.workers})
            assert workload.failures == [], f"after fault {number}, {kind}"
            injected[kind] += 1
            print(f"fault {number}, {kind}: passed", flush=True)
        workload.await_rounds_in_progress()
    finally:
        workload.stop()
    assert workload.failures == []

    reruns = daemons.master.log().count("Running a query again")
    assert reruns > 0
    print(f"\n{count} faults in {time.monotonic() - started:.0f} s: {dict(injected)}")
    print(f"rounds: {workload.rounds}; reruns: {reruns}; writes refused by a full disk: {workload.refused_writes}")
    spark.catalog.clearCache()
    held = "SELECT max(query_memory_bytes + cache_memory_bytes + cache_disk_bytes) FROM system.workers"
    wait_until(lambda: one(spark.sql(held)) < 8 << 20)
