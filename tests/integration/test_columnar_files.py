"""Parquet and ORC against other programs, and what a write leaves behind."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException
from support import bag, column, data_files, one, partition_sizes, rows, write

EVERY_TYPE = """SELECT id,
    id % 2 = 0 AS b, CAST(id AS TINYINT) AS i8, CAST(-id AS SMALLINT) AS i16, CAST(id AS INT) AS i32,
    CAST(id / 4 AS FLOAT) AS f, id / 3 AS x, CAST(-id / 8 AS DECIMAL(7,3)) AS d7, CAST(id / 8 AS DECIMAL(18,3)) AS d18,
    id * -12345678901234.567BD AS d38, repeat('雪', CAST(id AS INT)) AS s, CAST(CAST(id AS STRING) AS BINARY) AS raw,
    DATE'1950-01-01' + CAST(id AS INT) AS day, timestamp_micros(id * -9876543210987) AS at,
    CAST(timestamp_micros(id) AS TIMESTAMP_NTZ) AS wall, array(id, NULL) AS xs, named_struct('a', array(id)) AS p,
    map('k', id) AS kv FROM VALUES (0L), (7L), (NULL) AS t(id)"""


def sample_table(size=20_000):
    chance = random.Random(1)

    def values(make, kind):
        return pa.array([None if n % 5000 > 3000 and chance.random() < 0.5 else make(n) for n in range(size)], kind)

    return pa.table(
        {
            "id": pa.array(range(size), pa.int32()),
            "few": values(lambda n: n % 3 - 1, pa.int64()),
            "wide": values(lambda n: chance.getrandbits(63) - 2**62, pa.int64()),
            "real": values(lambda n: n / 4, pa.float32()),
            "money": values(lambda n: Decimal(n - 9000) / 100, pa.decimal128(22, 2)),
            "word": values(lambda n: "abc"[n % 3], pa.string()),
            "text": values(lambda n: str(n) * (n % 30), pa.string()),
            "flag": values(lambda n: n % 7 == 0, pa.bool_()),
            "none": pa.array([None] * size, pa.string()),
        }
    )


@pytest.mark.parametrize(
    "layout",
    [
        dict(use_dictionary=False, row_group_size=9000),
        dict(data_page_size=500, dictionary_pagesize_limit=20_000, data_page_version="2.0", compression="zstd"),
        dict(use_dictionary=False, column_encoding={"wide": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"}),
    ],
)
def test_parquet_pages_of_every_kind(spark, tmp_path, layout):
    table = sample_table()
    pq.write_table(table, tmp_path / "a.parquet", **layout)
    assert spark.read.parquet(str(tmp_path)).toArrow().sort_by("id").to_pydict() == table.to_pydict()


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_every_type_comes_back(spark, tmp_path, kind):
    frame = spark.sql(EVERY_TYPE).selectExpr(
        "*", "CAST(id AS INTERVAL MONTH) AS ym", "array(CAST(id AS INTERVAL DAY)) AS dt"
    )
    frame.write.save(f"{tmp_path}/t", kind)
    back = spark.read.load(f"{tmp_path}/t", kind)
    as_text = [f"CAST({name} AS STRING)" for name in frame.columns]
    assert (back.dtypes, bag(back.selectExpr(*as_text))) == (frame.dtypes, bag(frame.selectExpr(*as_text)))


def test_other_programs_read_what_is_written(spark, tmp_path):
    frame = spark.sql(EVERY_TYPE).coalesce(1)
    frame.write.parquet(f"{tmp_path}/p")
    frame.drop("wall").write.orc(f"{tmp_path}/o")
    expected = frame.toArrow().to_pydict()
    connection = duckdb.connect()
    connection.sql("SET TimeZone = 'UTC'")
    assert connection.sql(f"FROM '{tmp_path}/p/*.parquet'").to_arrow_table().to_pydict() == expected
    expected["at"] = [at and at.replace(tzinfo=None) for at in expected["at"]]
    del expected["wall"]
    assert pyarrow.orc.read_table(data_files(tmp_path / "o")[0]).to_pydict() == expected


def test_row_groups_that_cannot_match_are_not_read(spark, tmp_path):
    path = tmp_path / "a.parquet"
    table = pa.table({"n": [1, 2, 3, None], "x": [1.0, float("nan"), 2.0, 3.0]})
    pq.write_table(pa.concat_tables([table, pa.table({"n": [8, 9], "x": [0.0, 0.0]})]), path, row_group_size=2)
    frame = spark.read.parquet(str(path))
    assert column(frame.where("x > 1e308").select("n")) == [2]
    damaged = bytearray(path.read_bytes())
    start = pq.read_metadata(path).row_group(2).column(0).dictionary_page_offset
    damaged[start : start + 20] = b"\xff" * 20
    path.write_bytes(damaged)
    assert column(frame.where("n < 8")) == [1, 2, 3]
    assert column(frame.where("n IN (2, 20) OR n IS NULL")) == [None, 2]
    with pytest.raises(PySparkException, match=r"a\.parquet"):
        frame.where("n <= 8").collect()


def test_columns_may_widen_but_not_change(spark, tmp_path):
    table = pa.table({"n": pa.array([300], pa.int32()), "p": [{"a": 1, "b": "x"}], "d": [dt.date(2024, 1, 2)]})
    pq.write_table(table, tmp_path / "a.parquet")
    frame = spark.read.schema("n decimal(12,2), p struct<b:string,c:int>, d timestamp_ntz").parquet(str(tmp_path))
    assert rows(frame) == [(Decimal("300.00"), ("x", None), dt.datetime(2024, 1, 2))]
    for schema in ("n string", "n tinyint"):
        with pytest.raises(PySparkException, match=r"a\.parquet.*`n`"):
            spark.read.schema(schema).parquet(str(tmp_path)).collect()


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_truncated_file_is_named(spark, tmp_path, kind):
    spark.range(1000).coalesce(1).write.save(f"{tmp_path}/t", kind)
    (path,) = data_files(tmp_path / "t")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(PySparkException, match=path.name):
        spark.read.load(f"{tmp_path}/t", kind).collect()


def test_endless_nesting_is_an_error(spark, tmp_path):
    # A footer in Thrift's compact form: a list of 2 ** 17 groups, each within the last, and then one integer.
    group, leaf = b"\x35\x02\x18\x01a\x15\x02\x00", b"\x15\x02\x25\x02\x18\x01a\x00"
    footer = b"\x15\x02\x19\xfc\x81\x80\x08" + group * 2**17 + leaf + b"\x16\x00\x19\x0c\x00"
    (tmp_path / "a.parquet").write_bytes(b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    with pytest.raises(PySparkException, match="nest more than"):
        spark.read.parquet(str(tmp_path)).collect()


@pytest.mark.parametrize("mode, how", [("overwrite", "static"), ("overwrite", "dynamic"), ("append", "static")])
def test_a_failed_write_changes_nothing(spark, tmp_path, mode, how):
    def save(frame):
        writer = frame.selectExpr("id", "id % 2 AS p").write.partitionBy("p").option("partitionOverwriteMode", how)
        writer.mode(mode).parquet(f"{tmp_path}/t")

    save(spark.range(4))
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(PySparkException, match="DIVIDE_BY_ZERO"):
        save(spark.range(0, 100_000, 1, 4).selectExpr("id DIV (id - 99999) AS id"))
    assert sorted(tmp_path.rglob("*")) == before


def test_a_query_may_overwrite_what_it_reads(spark, tmp_path):
    path = f"{tmp_path}/t"
    spark.range(3).write.parquet(path)
    spark.read.parquet(path).selectExpr("id * 2 AS id").write.mode("overwrite").parquet(path)
    assert column(spark.read.parquet(path)) == [0, 2, 4]
    spark.read.parquet(path).where("id < 0").write.mode("overwrite").parquet(path)
    assert (spark.read.parquet(path).columns, spark.read.parquet(path).count()) == (["id"], 0)


def test_partition_values_stay_inside_the_folder(spark, tmp_path):
    data = [(n, value) for n, value in enumerate(["../up", "a=b", "50%", "*", "x\ny", " "])]
    spark.createDataFrame(data, "n int, k string").write.partitionBy("k").json(f"{tmp_path}/t")
    assert bag(spark.read.json(f"{tmp_path}/t")) == data
    assert {path.parent.parent for path in data_files(tmp_path)} == {tmp_path / "t"}


def test_many_partition_values_and_a_limit_on_rows(spark, tmp_path):
    frame = spark.range(0, 1000, 1, 1).selectExpr("id", "id % 100 AS p")
    frame.write.partitionBy("p").option("maxRecordsPerFile", 6).parquet(f"{tmp_path}/t")
    assert len(data_files(tmp_path / "t")) == 200
    assert bag(spark.read.parquet(f"{tmp_path}/t")) == bag(frame)


def test_thousands_of_tiny_files_are_packed_and_cached_as_full_batches(spark, tmp_path):
    for n in range(2000):
        write(tmp_path / f"day={n % 50}/{n}.csv", f"{n:04}\n")
    spark.conf.set("spark.sql.files.minPartitionNum", 1)
    frame = spark.read.csv(str(tmp_path), "n int")
    assert partition_sizes(frame) == [32] * 62 + [16]
    spark.conf.set("spark.sql.files.openCostInBytes", 0)
    frame.createTempView("tiny")
    spark.sql("CACHE TABLE tiny")
    assert one(spark.sql("SELECT sum(n) FROM tiny")) == sum(range(2000))
    batches_by_encoding = one(spark.sql("SELECT encodings FROM system.cached_columns WHERE column = 'n'"))
    assert sum(batches_by_encoding.values()) == 1
