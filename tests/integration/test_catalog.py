"""What the catalog keeps across restarts, and what it must leave alone."""

import contextlib
import os
import signal
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

from pyspark.errors import AnalysisException
from support import bag, column, describe, plan, rows, write

from tests.harness.cluster import hearth


def test_definitions_and_statistics_survive_a_killed_master(start_cluster, connect):
    cluster = start_cluster(workers=1)
    spark = connect(url=cluster.url)
    for statement in [
        "CREATE DATABASE shop COMMENT 'ours' WITH DBPROPERTIES (team = 'a')",
        "CREATE TABLE shop.t (`odd name` STRUCT<`a:b`: ARRAY<INT>>, price DECIMAL(38,2) DEFAULT 1.5 COMMENT 'net',"
        " x DOUBLE, y INT) USING parquet OPTIONS (compression 'gzip') PARTITIONED BY (y) TBLPROPERTIES (k = 'v')",
        f"INSERT INTO shop.t VALUES (struct(array(1)), {'9' * 36}.99, double('NaN'), 2024)",
        "ANALYZE TABLE shop.t COMPUTE STATISTICS FOR ALL COLUMNS",
        "USE shop",
        "CREATE VIEW v (year) AS SELECT y FROM t",
        "CREATE TABLE gone (n INT)",
        "DROP TABLE gone",
    ]:
        spark.sql(statement)
    questions = ["SHOW TABLES IN shop", "DESCRIBE DATABASE EXTENDED shop", "SELECT * FROM shop.v"]
    questions += [f"DESCRIBE EXTENDED shop.{name}" for name in ["t", "t price", "t x", "v"]]
    before = [rows(spark.sql(question)) for question in questions]
    spark.stop()

    os.kill(cluster.status()["master"]["pid"], signal.SIGKILL)
    cluster.stop()
    cluster.start()

    spark = connect(url=cluster.url)
    assert [rows(spark.sql(question)) for question in questions] == before
    assert before[2] == [(2024,)] and ("max", "9" * 36 + ".99") in before[4]
    assert {stat.S_IMODE(path.stat().st_mode) for path in cluster.state_dir.glob("catalog.db*")} == {0o600}
    second = hearth("sql", "--state-dir", cluster.state_dir, "-e", "SELECT 1", check=False)
    assert second.returncode == 1 and str(cluster.state_dir) in second.stderr


def test_a_newer_or_damaged_catalog_is_refused_and_left_as_it_is(tmp_path):
    catalog = tmp_path / "catalog.db"
    hearth("sql", "--state-dir", tmp_path, "-e", "CREATE TABLE t AS SELECT 1 AS n")
    with contextlib.closing(sqlite3.connect(catalog)) as file:
        file.execute("PRAGMA user_version = 99")
    for content, reason in [(catalog.read_bytes(), "format 99"), (b"not a database" * 100, "not a database")]:
        catalog.write_bytes(content)
        done = hearth("sql", "--state-dir", tmp_path, "-e", "SELECT 1", check=False)
        assert done.returncode == 1 and str(catalog) in done.stderr and reason in done.stderr
        assert catalog.read_bytes() == content


def test_a_view_opens_though_its_automatic_names_were_spelt_otherwise(tmp_path):
    def run(script, check=True):
        return hearth("sql", "--state-dir", tmp_path, "-e", script, check=check)

    run("CREATE VIEW v (a, b) AS SELECT log(id), id + 41 FROM range(1, 2) ORDER BY id")
    with contextlib.closing(sqlite3.connect(tmp_path / "catalog.db")) as file, file:
        file.execute("UPDATE columns SET name_in_query = 'LOG(id)' WHERE name = 'a'")
    assert "0.0/42" in run("SELECT concat(a, '/', b) FROM v").stdout

    # Another column of a table must not stand in for one that is gone.
    run("CREATE TABLE t AS SELECT 1 AS `f(x)`; CREATE VIEW w AS SELECT * FROM t")
    done = run("DROP TABLE t; CREATE TABLE t AS SELECT 2 AS `g(x)`; SELECT * FROM w", check=False)
    assert done.returncode == 1 and "`f(x)`" in done.stderr


def test_without_a_state_folder_no_file_is_left(tmp_path):
    script = "CREATE TABLE t AS SELECT 41 AS n; SELECT n + 1 FROM t"
    assert "42" in hearth("sql", "-e", script, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}).stdout
    assert list(tmp_path.iterdir()) == []


def test_files_that_the_catalog_did_not_make_are_never_deleted(spark, db, tmp_path):
    kept = [write(tmp_path / name, "7\n") for name in ["warehouse/t/mine.csv", "elsewhere/mine.csv"]]
    spark.sql("CREATE TABLE t (n INT) USING csv")
    assert spark.table("t").isEmpty()
    spark.sql("CREATE TABLE moved (n INT) USING csv")
    spark.sql(f"ALTER TABLE moved SET LOCATION '{tmp_path}/elsewhere'")
    assert column(spark.table("moved")) == [7]
    spark.sql(f"DROP DATABASE {db} CASCADE")
    assert all(os.path.exists(path) for path in kept)


def test_one_of_many_racing_creators_wins(spark, db):
    def create(n):
        with contextlib.suppress(AnalysisException):
            spark.sql(f"CREATE TABLE t AS SELECT {n} AS n FROM range(3)")
            return n

    with ThreadPoolExecutor(4) as pool:
        (winner,) = [n for n in pool.map(create, range(4)) if n is not None]
    assert column(spark.table("t")) == [winner] * 3


def test_replacing_a_view_keeps_its_frames_cache_and_reaches_views_above(spark):
    numbers = spark.range(5).cache()
    numbers.createTempView("t")
    spark.sql("CREATE TEMP VIEW above AS SELECT * FROM t")
    assert column(spark.table("above")) == [0, 1, 2, 3, 4]
    spark.table("t").where("id > 2").createOrReplaceTempView("t")
    assert numbers.is_cached
    assert bag(spark.table("above")) == [(3,), (4,)]


def test_analysis_reaches_the_optimizer(spark, db):
    spark.sql("CREATE TABLE t USING csv AS SELECT id, repeat('x', if(id < 10, 20000, 1)) AS s FROM range(0, 777, 1, 1)")
    assert "777" not in plan(spark.table("t"), "cost").replace("#777", "")
    spark.sql("ANALYZE TABLE t COMPUTE STATISTICS")
    assert describe(spark, "t")["Statistics"].endswith(" 777 rows")
    assert "rowCount=777" in plan(spark.table("t"), "cost")


def test_comment_on_table(spark, db):
    spark.sql("CREATE TABLE noted (n INT) USING parquet")
    spark.sql("COMMENT ON TABLE noted IS 'daily'")
    assert spark.catalog.getTable("noted").description == "daily"
    spark.sql("COMMENT ON TABLE noted IS NULL")
    assert spark.catalog.getTable("noted").description is None
