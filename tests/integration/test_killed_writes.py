"""A write whose master is killed is whole or absent, and leaves nothing behind."""

import itertools
import os
import random
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow.dataset
import pyarrow.fs
import pytest
from pyspark.errors import PySparkException
from support import bag, fails

from tests.harness.cluster import hearth, open_session
from tests.harness.daemons import Daemon
from tests.harness.object_store import SECRET, USER, minio

# With it, each sweep tries every step, and the daemon is killed so many times.
KILLS = int(os.environ.get("HEARTH_TEST_KILLS", 0))
OLD = [(1, 0), (2, 1)]
NEW_ROWS = "SELECT * FROM VALUES (3, 1), (4, 2)"
DYNAMIC = "SET spark.sql.sources.partitionOverwriteMode=dynamic;"
WRITES = {
    "append": (f"INSERT INTO t {NEW_ROWS}", [*OLD, (3, 1), (4, 2)]),
    "overwrite": (f"INSERT OVERWRITE t {NEW_ROWS}", [(3, 1), (4, 2)]),
    "dynamic": (f"{DYNAMIC} INSERT OVERWRITE t {NEW_ROWS}", [(1, 0), (3, 1), (4, 2)]),
    "partition": ("INSERT OVERWRITE t PARTITION (p = 1) VALUES (3)", [(1, 0), (3, 1)]),
}


def steps(stride):
    return itertools.count(1, 1 if KILLS else stride)


def s3_settings(endpoint):
    values = {"endpoint": endpoint, "access.key": USER, "secret.key": SECRET}
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in values.items()}


class Place:
    """A new table's folder and a state folder, used by one embedded cluster after another."""

    def __init__(self, folder, s3_endpoint=None, state=True):
        self.state = folder / uuid.uuid4().hex
        self.flags = ["--cores", 1, "--format=csv", *(["--state-dir", self.state] if state else [])]
        if s3_endpoint:
            self.files = pyarrow.fs.S3FileSystem(
                access_key=USER, secret_key=SECRET, endpoint_override=s3_endpoint, region="us-east-1"
            )
            self.parent, scheme = f"lake/{uuid.uuid4().hex}", "s3://"
            self.flags += [f"--conf={key}={value}" for key, value in s3_settings(s3_endpoint).items()]
        else:
            self.files, self.parent, scheme = pyarrow.fs.LocalFileSystem(), str(folder / uuid.uuid4().hex), ""
        self.path = f"{scheme}{self.parent}/t"

    def sql(self, text, kill_at=None):
        env = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true"}
        if kill_at:
            env["HEARTH_KILL_AT_STEP"] = str(kill_at)
        done = hearth("sql", *self.flags, "-e", text, env=env, check=False)
        assert done.returncode in (0, -signal.SIGKILL if kill_at else 0), done.stderr
        return done

    def plain_rows(self):
        """As a program that knows no journal sees them."""
        found = pyarrow.dataset.dataset(f"{self.parent}/t", filesystem=self.files, partitioning="hive")
        return sorted(tuple(row.values()) for row in found.to_table().to_pylist())

    def leftovers(self):
        found = self.files.get_file_info(pyarrow.fs.FileSelector(self.parent, recursive=True, allow_not_found=True))
        return [file.path for file in found if ".hearth" in file.path] + list(self.state.glob("unfinished-writes/*"))


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
def s3_endpoint(request, spark):
    if request.param == "local":
        return None
    address = request.getfixturevalue("endpoint")
    for key, value in s3_settings(address).items():
        spark.conf.set(key, value)
    return address


def define(place, kind="TABLE"):
    return f"CREATE {kind} t (a INT, p INT) USING parquet PARTITIONED BY (p) LOCATION '{place.path}';"


def fill(spark, place):
    spark.createDataFrame(OLD, "a int, p int").coalesce(1).write.partitionBy("p").parquet(place.path)


@pytest.mark.parametrize(
    ("s3_endpoint", "write"), [*(("local", name) for name in WRITES), ("s3", "overwrite")], indirect=["s3_endpoint"]
)
def test_a_kill_at_any_step(spark, tmp_path, s3_endpoint, write):
    statement, new = WRITES[write]
    outcomes = []
    for step in steps(5 if s3_endpoint else 2):
        place = Place(tmp_path, s3_endpoint)
        fill(spark, place)
        killed = place.sql(define(place) + statement, kill_at=step).returncode != 0
        # Another cluster reads it before any repair: whole, by a glob, and one partition.
        seen = bag(spark.read.parquet(place.path))
        assert seen in (OLD, new), step
        assert bag(spark.read.parquet(f"{place.path}/*/*.parquet")) == [(a,) for a, _ in seen]
        assert bag(spark.read.parquet(f"{place.path}/p=1")) == [(a,) for a, p in seen if p == 1]
        # The repair may be killed as well.
        if place.sql("SELECT 1", kill_at=2).returncode != 0:
            place.sql("SELECT 1")
        assert (place.plain_rows(), place.leftovers()) == (seen, []), step
        outcomes.append(seen == new)
        if not killed:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(False) >= 1 and outcomes.count(True) >= 2


@pytest.mark.parametrize("s3_endpoint", ["local", "s3"], indirect=True)
def test_a_table_and_its_files_change_together(spark, tmp_path, s3_endpoint):
    outcomes = set()
    for step in steps(3):
        place = Place(tmp_path, s3_endpoint)
        fill(spark, place)
        replace = f"CREATE OR REPLACE TABLE t USING json LOCATION '{place.path}' AS SELECT 'new' AS b"
        killed = place.sql(define(place) + replace, kill_at=step).returncode != 0
        outcomes.add(place.sql("SELECT * FROM t ORDER BY 1").stdout)
        assert place.leftovers() == [], step
        if not killed:
            break
    assert outcomes == {"a,p\n1,0\n2,1\n", "b\nnew\n"}


@pytest.mark.parametrize("s3_endpoint", ["local", "s3"], indirect=True)
def test_a_new_table_is_whole_or_can_be_made_again(tmp_path, s3_endpoint):
    for step in steps(4):
        place = Place(tmp_path, s3_endpoint)
        location = f"LOCATION '{place.path}'" if s3_endpoint else ""
        create = f"CREATE TABLE IF NOT EXISTS t USING parquet {location} AS SELECT 1 AS a;"
        killed = place.sql(create, kill_at=step).returncode != 0
        assert place.sql(create + "SELECT * FROM t").stdout == "a\n1\n", step
        assert place.leftovers() == [] and (s3_endpoint or os.listdir(place.state / "warehouse") == ["t"]), step
        if not killed:
            break
    assert step > 5


@pytest.mark.parametrize("write", ["overwrite", "dynamic"])
def test_the_next_write_cleans_up_after_a_process_with_no_state_folder(spark, tmp_path, write):
    statement, new = WRITES[write]
    for step in steps(3):
        place = Place(tmp_path, state=False)
        fill(spark, place)
        killed = place.sql(define(place) + statement, kill_at=step).returncode != 0
        spark.sql("SELECT 9 AS a, 9 AS p").write.partitionBy("p").parquet(place.path, mode="append")
        assert place.plain_rows() in ([*OLD, (9, 9)], [*new, (9, 9)]) and place.leftovers() == [], step
        if not killed:
            break


def test_a_file_that_takes_an_old_name_counts(spark, tmp_path):
    for step in itertools.count(1):
        place = Place(tmp_path)
        old = tmp_path / place.path / "p=1" / "data.csv"
        old.parent.mkdir(parents=True)
        old.write_text("1\n")
        place.sql(define(place).replace("parquet", "csv") + DYNAMIC + "INSERT OVERWRITE t VALUES (2, 1)", kill_at=step)
        if bag(spark.read.csv(place.path)) == [("2", 1)]:
            break
    assert old.exists()
    old.write_text("30\n")
    assert bag(spark.read.csv(place.path)) == [("2", 1), ("30", 1)]
    assert place.sql("SELECT a FROM t ORDER BY a").stdout == "a\n2\n30\n"


def test_a_write_that_cannot_move_all_files_is_undone(spark, tmp_path):
    place = Place(tmp_path)
    fill(spark, place)
    (tmp_path / place.path / "p=2").touch()
    with fails("TASK_WRITE_FAILED"):
        spark.sql(NEW_ROWS).toDF("a", "p").write.partitionBy("p").parquet(place.path, mode="append")
    assert (bag(spark.read.parquet(place.path)), place.leftovers()) == (OLD, [])


def test_a_daemon_is_killed_from_outside(tmp_path):
    """saveAsTable changes the schema back and forth, and appends follow."""
    generator = random.Random(1)
    master = Daemon("master", tmp_path, "--state-dir", tmp_path / "state", env={"HEARTH_TOKEN": "t"})
    worker = Daemon("worker", tmp_path, "--master", f"localhost:{master.port}", "--cores", 1, env=master.env)

    def write(spark, first):
        for turn in itertools.count(first):
            frame = spark.range(40).selectExpr(f"{turn} AS c{turn}", "id AS p").write.partitionBy("p")
            frame.saveAsTable("t", mode="overwrite")
            frame.saveAsTable("t", mode="append")

    with worker, ThreadPoolExecutor(1) as pool:
        for kill in range((KILLS or 2) + 1):
            with master:
                spark = open_session(f"sc://localhost:{master.wait_until().port}/;token=t")
                spark.client.set_retry_policies([])
                if kill == 0:
                    spark.range(40).selectExpr("0 AS c0", "id AS p").write.saveAsTable("t")
                table = spark.table("t")
                found = bag(table.groupBy(table.columns[0]).count())
                assert found in ([(int(table.columns[0][1:]), rows)] for rows in (40, 80))
                assert not list(tmp_path.glob("state/warehouse/**/.hearth*"))
                writing = pool.submit(write, spark, 1000 * kill)
                time.sleep(generator.uniform(0.1, 0.5))
            assert isinstance(writing.exception(), PySparkException)
