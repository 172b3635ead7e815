"""Reading and writing CSV, JSON, Parquet, ORC and text files."""

import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Row
from pyspark.sql import functions as F
from support import bag, column, data_files, fails, plan, rows, write


def test_csv_defaults_and_inference(spark, tmp_path):
    path = write(
        tmp_path / "a.csv",
        'id,big,price,ok,day,at,note\n1,3000000000,2.5,true,2024-01-31,2024-01-31 10:15:00,"a,b"\n2,,7,FALSE,,,\n',
    )
    assert spark.read.csv(path).dtypes == [(f"_c{n}", "string") for n in range(7)]
    assert spark.read.csv(path).count() == 3
    frame = spark.read.csv(path, header=True, inferSchema=True)
    assert (
        frame.schema.simpleString()
        == "struct<id:int,big:bigint,price:double,ok:boolean,day:date,at:timestamp,note:string>"
    )
    assert bag(frame) == [
        (1, 3_000_000_000, 2.5, True, dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 10, 15), "a,b"),
        (2, None, 7.0, False, None, None, None),
    ]


def test_csv_export_from_another_system(spark, tmp_path):
    path = write(
        tmp_path / "a.csv", "# exported\r\nname;day;sum\r\n Jörg ;31.12.2023;1.50\r\n\r\nNA;NA;NA\r\n", "iso-8859-1"
    )
    frame = spark.read.csv(
        path,
        "name string, day date, sum decimal(5,2)",
        sep=";",
        header=True,
        comment="#",
        nullValue="NA",
        dateFormat="dd.MM.yyyy",
        encoding="iso-8859-1",
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
    )
    assert bag(frame) == [(None, None, None), ("Jörg", dt.date(2023, 12, 31), Decimal("1.50"))]


def test_csv_from_a_spreadsheet(spark, tmp_path):
    path = write(tmp_path / "a.csv", '\ufeff编号,text\r\n1,"two\nlines"\r\n2,"a ""quoted"", word"\r\n3,c:\\dir\r\n')
    spark.conf.set("spark.sql.files.maxPartitionBytes", 16)
    frame = spark.read.csv(path, header=True, multiLine=True, escape='"')
    assert frame.columns == ["编号", "text"]
    assert bag(frame) == [("1", "two\nlines"), ("2", 'a "quoted", word'), ("3", "c:\\dir")]


def test_malformed_csv_rows_can_be_kept_dropped_or_fatal(spark, tmp_path):
    path = write(tmp_path / "a.csv", "1,10\n2,ten\n3,30\n")
    kept = spark.read.csv(path, "id int, n int, bad string", columnNameOfCorruptRecord="bad")
    assert bag(kept) == [(1, 10, None), (2, None, "2,ten"), (3, 30, None)]
    assert bag(spark.read.csv(path, "id int, n int", mode="DROPMALFORMED")) == [(1, 10), (3, 30)]
    with pytest.raises(PySparkException, match=r"a\.csv"):
        spark.read.csv(path, "id int, n int", mode="FAILFAST").collect()


def test_csv_headers_can_be_checked(spark, tmp_path):
    write(tmp_path / "good.csv", "name,city\nAi,Oslo\n")
    write(tmp_path / "swapped.csv", "city,name\nLima,Bo\n")
    reader = spark.read.schema("name string, city string").options(header=True, enforceSchema=False)
    assert rows(reader.csv(f"{tmp_path}/good.csv")) == [("Ai", "Oslo")]
    with pytest.raises(PySparkException, match=r"swapped\.csv"):
        reader.csv(str(tmp_path)).collect()


def test_csv_text_written(spark, tmp_path):
    data = [
        (1, "a,b", dt.date(2024, 3, 1), 1.5),
        (2, 'say "hi"', None, None),
        (3, "", None, 1e10),
        (4, None, None, 2.0),
    ]
    frame = spark.createDataFrame(data, "id int, s string, d date, x double").coalesce(1).sortWithinPartitions("id")
    frame.write.csv(f"{tmp_path}/plain", header=True)
    frame.write.csv(f"{tmp_path}/tuned", sep="|", escape='"', nullValue="-", dateFormat="yyyy/M/d", compression="gzip")
    (plain,), (tuned,) = data_files(tmp_path / "plain"), data_files(tmp_path / "tuned")
    assert plain.read_text() == 'id,s,d,x\n1,"a,b",2024-03-01,1.5\n2,"say \\"hi\\"",,\n3,"",,1.0E10\n4,,,2.0\n'
    assert gzip.decompress(tuned.read_bytes()) == b'1|a,b|2024/3/1|1.5\n2|"say ""hi"""|-|-\n3|""|-|1.0E10\n4|-|-|2.0\n'
    assert tuned.name.endswith(".csv.gz") and (tmp_path / "plain/_SUCCESS").exists()


def test_json_inference_merges_records(spark, tmp_path):
    path = write(
        tmp_path / "a.json",
        '{"id":1,"v":1,"u":{"name":"\\u96ea","tags":["a"]},"mix":1}\n'
        '{"id":2,"v":2.5,"u":{"age":3},"mix":"x","gone":null}\n',
    )
    frame = spark.read.json(path)
    assert frame.dtypes == [
        ("gone", "string"),
        ("id", "bigint"),
        ("mix", "string"),
        ("u", "struct<age:bigint,name:string,tags:array<string>>"),
        ("v", "double"),
    ]
    assert bag(frame.select("id", "v", "mix", "u.name", "u.tags", "u.age")) == [
        (1, 1.0, "1", "雪", ["a"], None),
        (2, 2.5, "x", None, None, 3),
    ]


def test_json_documents_and_corrupt_lines(spark, tmp_path):
    document = write(tmp_path / "doc.json", json.dumps([{"n": 1, "m": {"a": 2}}, {"n": 2}], indent=2))
    assert bag(spark.read.json(document, "n int, m map<string,int>", multiLine=True)) == [(1, {"a": 2}), (2, None)]
    broken = write(tmp_path / "lines.json", '{"n":1}\n{"n":\n')
    assert bag(spark.read.json(broken).select("n", "_corrupt_record")) == [(None, '{"n":'), (1, None)]


def test_json_text_written(spark, tmp_path):
    spark.sql("""SELECT 1 AS id, CAST(NULL AS STRING) AS gone, array(1.50, NULL) AS xs, named_struct('a', '雪"') AS p,
                 DATE'2024-03-01' AS d, TIMESTAMP'2024-03-01 10:00:00' AS ts""").write.json(f"{tmp_path}/out")
    assert "".join(path.read_text("utf-8") for path in data_files(tmp_path / "out")) == (
        '{"id":1,"xs":[1.50,null],"p":{"a":"雪\\""},"d":"2024-03-01","ts":"2024-03-01T10:00:00.000Z"}\n'
    )


@pytest.mark.parametrize("kind, codec", [("parquet", "snappy"), ("parquet", "zstd"), ("orc", "zlib")])
def test_columnar_files_round_trip(spark, tmp_path, kind, codec):
    schema = (
        "id int, b tinyint, x float, m decimal(20,4), s string, raw binary, d date, ts timestamp, "
        "xs array<struct<k:string,v:bigint>>, kv map<string,int>"
    )
    data = [
        (
            1,
            -7,
            0.25,
            Decimal("1234567890123456.7891"),
            "雪🔥",
            b"\x00",
            dt.date(1950, 6, 1),
            dt.datetime(2024, 2, 29, 1, 2, 3, 456789),
            [Row(k="a", v=None), None],
            {"z": 1},
        ),
        (2,) + (None,) * 9,
    ]
    frame = spark.createDataFrame(data, schema)
    frame.write.format(kind).option("compression", codec).save(f"{tmp_path}/out")
    back = spark.read.format(kind).load(f"{tmp_path}/out")
    assert (back.dtypes, rows(back.orderBy("id"))) == (frame.dtypes, data)
    assert all(path.name.endswith(f".{codec}.{kind}") for path in data_files(tmp_path / "out"))


def test_parquet_is_exchanged_with_pyarrow(spark, tmp_path):
    pq.write_table(
        pa.table(
            {
                "n": pa.array([1, 2, 2**32 - 1], pa.uint32()),
                "tag": pa.array(["x", "y", "x"]).dictionary_encode(),
                "wall": pa.array([dt.datetime(2024, 1, 1, 9)] * 3, pa.timestamp("ms")),
            }
        ),
        tmp_path / "in.parquet",
        row_group_size=2,
    )
    frame = spark.read.parquet(f"{tmp_path}/in.parquet").where("n > 1")
    assert frame.dtypes == [("n", "bigint"), ("tag", "string"), ("wall", "timestamp_ntz")]
    assert "PushedFilters" in plan(frame, "formatted")
    frame.write.parquet(f"{tmp_path}/out")
    assert pq.read_table(tmp_path / "out").sort_by("n").to_pydict() == {
        "n": [2, 2**32 - 1],
        "tag": ["y", "x"],
        "wall": [dt.datetime(2024, 1, 1, 9)] * 2,
    }


def test_parquet_schemas_merge(spark, tmp_path):
    pq.write_table(pa.table({"id": [1], "old": ["a"]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"new": [2.5], "id": [2]}), tmp_path / "2.parquet")
    expected = [(1, "a", None), (2, None, 2.5)]
    assert bag(spark.read.option("mergeSchema", True).parquet(str(tmp_path)).select("id", "old", "new")) == expected
    assert bag(spark.read.schema("ID long, old string, new double").parquet(str(tmp_path))) == expected


def test_text_and_gzip(spark, tmp_path):
    (tmp_path / "log.txt.gz").write_bytes(gzip.compress(b"GET /a\r\n\nPUT /b"))
    spark.conf.set("spark.sql.files.maxPartitionBytes", 8)  # gzip cannot be split, and must not be
    lines = spark.read.text(f"{tmp_path}/log.txt.gz")
    assert (lines.columns, column(lines)) == (["value"], ["", "GET /a", "PUT /b"])
    assert column(spark.read.text(f"{tmp_path}/log.txt.gz", wholetext=True)) == ["GET /a\r\n\nPUT /b"]
    lines.where("value <> ''").select(F.lower("value")).write.text(f"{tmp_path}/out")
    assert [path.read_text() for path in data_files(tmp_path / "out")] == ["get /a\nput /b\n"]


def test_globs_lists_and_hidden_files(spark, tmp_path):
    for n, name in enumerate(["jan/a.csv", "jan/b.tsv", "feb/c.csv", "mar/deep/d.csv", "jan/_tmp.csv", "jan/.e.csv"]):
        write(tmp_path / name, f"{n}\n")

    def read(path, **options):
        return spark.read.schema("n int").options(**options).csv(path)

    assert column(read(f"{tmp_path}/jan")) == [0, 1]
    assert column(read(f"{tmp_path}/{{jan,feb}}/[a-c].?sv")) == [0, 1, 2]
    assert column(read([f"{tmp_path}/jan/b.tsv", f"file://{tmp_path}/feb"])) == [1, 2]
    everything = read(str(tmp_path), recursiveFileLookup=True, pathGlobFilter="*.csv")
    assert bag(everything.select("n", "_metadata.file_name")) == [(0, "a.csv"), (2, "c.csv"), (3, "d.csv")]
    with fails("PATH_NOT_FOUND", AnalysisException):
        read(f"{tmp_path}/apr").collect()


def test_partition_folders_become_typed_columns(spark, tmp_path):
    write(tmp_path / "year=2023/day=2023-12-31/city=San%2FJose/a.json", '{"n":1}\n')
    write(tmp_path / "year=2024/day=2024-01-01/city=__HIVE_DEFAULT_PARTITION__/a.json", '{"n":2}\n')
    frame = spark.read.json(str(tmp_path))
    assert frame.dtypes == [("n", "bigint"), ("year", "int"), ("day", "date"), ("city", "string")]
    assert bag(frame) == [(1, 2023, dt.date(2023, 12, 31), "San/Jose"), (2, 2024, dt.date(2024, 1, 1), None)]
    assert spark.read.json(f"{tmp_path}/year=2024").columns == ["n", "day", "city"]
    assert bag(spark.read.option("basePath", str(tmp_path)).json(f"{tmp_path}/year=2024").select("n", "year")) == [
        (2, 2024)
    ]


def test_a_partition_filter_leaves_other_folders_unread(spark, tmp_path):
    spark.range(6).withColumn("p", F.col("id") % 2).write.partitionBy("p").parquet(f"{tmp_path}/t")
    write(tmp_path / "t/p=7/broken.parquet", "this is not Parquet")
    frame = spark.read.schema("id long, p int").parquet(f"{tmp_path}/t")
    assert column(frame.where("p = 1")) == [1, 3, 5]
    with pytest.raises(PySparkException, match=r"broken\.parquet"):
        frame.collect()


def test_save_modes(spark, tmp_path):
    path = f"{tmp_path}/out"

    def save(value, mode):
        spark.range(value, value + 1).write.mode(mode).save(path)
        return column(spark.sql(f"SELECT * FROM parquet.`{path}`"))

    assert save(1, "error") == [1]
    with fails("PATH_ALREADY_EXISTS", AnalysisException):
        save(2, "error")
    assert [save(3, "ignore"), save(4, "append"), save(5, "overwrite")] == [[1], [1, 4], [5]]


def test_partition_by_and_dynamic_overwrite(spark, tmp_path):
    def save(data, how):
        writer = spark.createDataFrame(data, "n int, city string").write.partitionBy("city")
        writer.mode("overwrite").option("partitionOverwriteMode", how).parquet(f"{tmp_path}/t")
        return bag(spark.read.parquet(f"{tmp_path}/t"))

    assert save([(1, "a:b"), (2, "Oslo"), (3, None)], "static") == [(1, "a:b"), (2, "Oslo"), (3, None)]
    files = data_files(tmp_path / "t")
    assert [path.parent.name for path in files] == ["city=Oslo", "city=__HIVE_DEFAULT_PARTITION__", "city=a%3Ab"]
    assert pq.read_schema(files[0]).names == ["n"]
    assert save([(4, "Oslo")], "dynamic") == [(1, "a:b"), (3, None), (4, "Oslo")]
    assert save([(5, "Oslo")], "static") == [(5, "Oslo")]
