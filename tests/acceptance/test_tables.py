"""Databases, tables, views and the catalog API."""

import pytest
from pyspark.errors import AnalysisException
from support import bag, column, data_files, describe, fails, rows, write


def test_save_as_table_modes(spark, db):
    def save(data, schema, mode):
        spark.createDataFrame(data, schema).write.mode(mode).saveAsTable("scores")
        return bag(spark.table(f"{db}.scores"))

    assert save([(1, 10)], "id int, score int", "error") == [(1, 10)]
    with fails("TABLE_OR_VIEW_ALREADY_EXISTS", AnalysisException):
        save([(2, 20)], "id int, score int", "error")
    assert save([(3, 30)], "id int, score int", "ignore") == [(1, 10)]
    assert save([(40, 4)], "score int, id int", "append") == [(1, 10), (4, 40)]  # matched by name
    assert save([("new",)], "shape string", "overwrite") == [("new",)]


def test_insert_forms(spark, db):
    spark.sql("CREATE TABLE t (id INT, name STRING DEFAULT 'none', qty BIGINT) USING parquet")
    spark.sql("INSERT INTO t VALUES (1, 'a', 5), (2, DEFAULT, NULL)")
    spark.sql("INSERT INTO t (qty, id) VALUES (7, 3)")
    spark.sql("INSERT INTO t BY NAME SELECT 'd' AS name, 4 AS id, 9 AS qty")
    spark.sql("SELECT 5, 'e', 11").write.insertInto("t")
    assert bag(spark.table("t")) == [(1, "a", 5), (2, "none", None), (3, "none", 7), (4, "d", 9), (5, "e", 11)]
    spark.sql("TRUNCATE TABLE t")
    assert spark.table("t").isEmpty()


def test_a_refused_insert_adds_nothing(spark, db):
    spark.sql("CREATE TABLE t (id INT, code VARCHAR(3)) USING parquet")
    spark.sql("INSERT INTO t VALUES (1, 'abc')")
    refused = {
        "(2, 'a', 'extra')": "INSERT_COLUMN_ARITY_MISMATCH",
        "(3000000000, 'a')": "CAST_OVERFLOW_IN_TABLE_INSERT",
        "(2, 'ok'), (3, 'too long')": "EXCEED_LIMIT_LENGTH",
    }
    for values, condition in refused.items():
        with pytest.raises(Exception, match=condition):
            spark.sql(f"INSERT INTO t VALUES {values}")
    assert rows(spark.table("t")) == [(1, "abc")]


def test_partitioned_table(spark, db):
    spark.sql("CREATE TABLE hits (day STRING, n INT) USING parquet PARTITIONED BY (day)")
    assert spark.table("hits").columns == ["n", "day"]
    spark.sql("INSERT INTO hits VALUES (1, 'mon'), (2, 'tue'), (3, 'wed')")
    spark.sql("INSERT OVERWRITE hits PARTITION (day = 'tue') VALUES (20)")
    spark.sql("ALTER TABLE hits DROP PARTITION (day = 'mon')")
    assert column(spark.sql("SHOW PARTITIONS hits")) == ["day=tue", "day=wed"]
    assert bag(spark.table("hits")) == [(3, "wed"), (20, "tue")]


def test_drop_removes_managed_files_only(spark, db, tmp_path):
    write(tmp_path / "ext/y=2024/a.csv", "n\n7\n")
    spark.sql(
        f"CREATE TABLE ext (n INT, y INT) USING csv OPTIONS (header true) PARTITIONED BY (y) LOCATION '{tmp_path}/ext'"
    )
    spark.sql("MSCK REPAIR TABLE ext")
    spark.sql("CREATE TABLE own USING parquet AS SELECT * FROM ext")
    assert rows(spark.table("own")) == [(7, 2024)]
    assert [describe(spark, name)["Type"] for name in ["ext", "own"]] == ["EXTERNAL", "MANAGED"]
    assert data_files(tmp_path / "warehouse/own")
    spark.sql("DROP TABLE ext")
    spark.sql("DROP TABLE own")
    assert data_files(tmp_path) == [tmp_path / "ext/y=2024/a.csv"]


def test_add_a_column_and_rename(spark, db):
    spark.sql("CREATE TABLE draft USING parquet AS SELECT 1 AS id")
    spark.sql("ALTER TABLE draft ADD COLUMNS (note STRING)")
    spark.sql("INSERT INTO draft VALUES (2, 'new')")
    spark.sql("ALTER TABLE draft RENAME TO final")
    assert bag(spark.table("final")) == [(1, None), (2, "new")]
    assert not spark.catalog.tableExists("draft")


def test_tables_and_views_are_shared_and_temporary_views_hide_them(spark, connect, db):
    spark.range(3).write.saveAsTable("t")
    spark.sql("CREATE VIEW doubled AS SELECT id * 2 AS id FROM t")
    spark.sql("INSERT INTO t VALUES (10)")
    spark.range(50, 51).createTempView("t")
    assert (column(spark.table("t")), column(spark.table(f"{db}.t"))) == ([50], [0, 1, 2, 10])
    assert column(spark.table("doubled")) == column(connect().table(f"spark_catalog.{db}.doubled")) == [0, 2, 4, 20]


def test_databases(spark, db):
    assert spark.catalog.currentDatabase() == db
    assert {"default", db} <= {d.name for d in spark.catalog.listDatabases()}
    assert column(spark.sql(f"SHOW DATABASES LIKE '{db}'")) == [db]
    spark.sql("CREATE TABLE t (n INT) USING parquet")
    spark.catalog.setCurrentDatabase("default")
    with fails("SCHEMA_ALREADY_EXISTS", AnalysisException):
        spark.sql(f"CREATE DATABASE {db}")
    with fails("SCHEMA_NOT_EMPTY", AnalysisException):
        spark.sql(f"DROP DATABASE {db}")
    spark.sql(f"DROP DATABASE {db} CASCADE")
    assert not spark.catalog.databaseExists(db)
    with fails("SCHEMA_NOT_FOUND", AnalysisException):
        spark.sql(f"USE {db}")


def test_listing_tables_and_columns(spark, db):
    spark.sql(
        "CREATE TABLE sales (amount DECIMAL(9,2) COMMENT 'net', y INT) USING parquet PARTITIONED BY (y) COMMENT 'till'"
    )
    spark.sql("CREATE VIEW recent AS SELECT * FROM sales WHERE y > 2020")
    spark.range(1).createTempView("scratch")
    assert sorted((t.name, t.tableType, t.isTemporary, t.description) for t in spark.catalog.listTables()) == [
        ("recent", "VIEW", False, None),
        ("sales", "MANAGED", False, "till"),
        ("scratch", "TEMPORARY", True, None),
    ]
    assert [(c.name, c.dataType, c.description, c.isPartition) for c in spark.catalog.listColumns("sales")] == [
        ("amount", "decimal(9,2)", "net", False),
        ("y", "int", None, True),
    ]
    assert bag(spark.sql("SHOW TABLES")) == [("", "scratch", True), (db, "recent", False), (db, "sales", False)]
    assert rows(spark.sql("DESCRIBE recent"))[1] == ("y", "int", None)
