"""CSV, JSON and text as people really save them, and where Hearth differs from Spark on purpose."""

import bz2
import csv
import datetime as dt
import gzip
import random
from decimal import Decimal

import pytest
from pyspark.errors import PySparkException
from support import bag, column, data_files, rows, write

MAX_BYTES = "spark.sql.files.maxPartitionBytes"


def refused(pattern):
    return pytest.raises(PySparkException, match=pattern)


def test_a_malformed_csv_record_is_an_error_that_says_where(spark, tmp_path):
    path = write(tmp_path / "a.csv", "".join(f"{n},{n}\n" for n in range(99)) + "99,ten\n1,2,3\n")
    spark.conf.set(MAX_BYTES, 200)
    frame = spark.read.csv(path, "id int, n int")
    with refused(r"a\.csv.*Line 100 .*'ten' in the column `n`.*`mode`"):
        frame.collect()
    with refused(r"Line 101 .*3 fields"):
        frame.select("id").collect()
    assert bag(spark.read.csv(path, "id int, n int", mode="PERMISSIVE").where("n IS NULL")) == [(99, None)]
    assert spark.read.csv(path, "id int, n int", mode="DROPMALFORMED").count() == 99


def test_a_malformed_json_record_is_an_error_that_says_where(spark, tmp_path):
    path = write(tmp_path / "a.json", '{"n":1}\n\n{"n":"two"}\n')
    with refused(r"a\.json.*Line 3 .*`n`.*`mode`"):
        spark.read.json(path, "n int").collect()
    assert bag(spark.read.json(path, "n int, _corrupt_record string")) == [(None, '{"n":"two"}'), (1, None)]
    document = write(tmp_path / "b.json", '{\n"n": 1\n}\n')
    assert column(spark.read.json(document)) == [1]
    with refused("multiLine"):
        spark.read.json(document, "n int").collect()
    with refused("Line 1 "):
        spark.read.json(write(tmp_path / "c.json", "[" * 100_000), "n int").collect()


def test_both_ways_of_escaping_quotes_are_read(spark, tmp_path):
    path = write(tmp_path / "a.csv", '1,"a ""b"", c"\n2,"a \\"b\\", c"\n3,"c:\\dir\\"\n4,"two\nlines"\n5,5" disk\n')
    assert [text for _, text in bag(spark.read.csv(path))] == [
        'a "b", c',
        'a "b", c',
        "c:\\dir\\",
        "two\nlines",
        '5" disk',
    ]


def test_a_cut_within_quotes_is_an_error(spark, tmp_path):
    path = write(tmp_path / "a.csv", "1,a\n" * 1000 + '2,"' + "b,c\n" * 1000 + '"\n')
    spark.conf.set(MAX_BYTES, 5000)
    with refused("multiLine"):
        spark.read.csv(path).collect()
    assert spark.read.csv(path, multiLine=True).count() == 1001
    assert spark.read.csv(path, inferSchema=True).count() == 1001


def test_random_text_survives_in_both_dialects(spark, tmp_path):
    chance = random.Random(1)
    data = [(n, "".join(chance.choices('ab ,;"\n雪', k=chance.randint(1, 90)))) for n in range(8000)]
    with open(tmp_path / "rfc.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(data)
    frame = spark.read.csv(f"{tmp_path}/rfc.csv", "n int, s string")
    assert bag(frame) == data
    frame.selectExpr("n", r"replace(s, 'b', '\\') AS s").write.csv(f"{tmp_path}/out")
    assert bag(spark.read.csv(f"{tmp_path}/out", frame.schema)) == [(n, s.replace("b", "\\")) for n, s in data]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_line_is_read_once_wherever_the_file_is_cut(spark, tmp_path, ending):
    path = write(tmp_path / "a.csv", ending.join(["\ufeff# a note", "n", *map(str, range(40))]))
    for size in (1, 3, 7):
        spark.conf.set(MAX_BYTES, size)
        assert column(spark.read.csv(path, "n int", header=True, comment="#")) == list(range(40))


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_header_shows_the_separator(spark, tmp_path, separator):
    path = write(tmp_path / "a.csv", "name;price\nAi;1,5\n".replace(";", separator))
    frame = spark.read.csv(path, header=True)
    assert (frame.columns, rows(frame)) == (["name", "price"], [("Ai", "1,5")])
    with refused("'1,5' in the column `price`"):
        spark.read.csv(path, "name string, price decimal(5,2)", header=True).collect()


def test_headers_are_matched_by_name(spark, tmp_path):
    write(tmp_path / "1.csv", "name,city\nAi,Oslo\n")
    write(tmp_path / "2.csv", "city,name\nLima,Bo\n")
    for schema in (None, "name string, city string", "who string, place string"):
        assert bag(spark.read.csv(str(tmp_path), schema, header=True)) == [("Ai", "Oslo"), ("Bo", "Lima")]
    assert bag(spark.read.csv(str(tmp_path), header=True, enforceSchema=True)) == [("Ai", "Oslo"), ("Lima", "Bo")]
    write(tmp_path / "3.csv", "name,town\nCy,Bern\n")
    with refused(r"3\.csv.*enforceSchema"):
        spark.read.csv(str(tmp_path), header=True).collect()


def test_a_title_above_the_header_is_noticed(spark, tmp_path):
    path = write(tmp_path / "a.csv", "Sales,,\nid,n,m\n1,2,3\n")
    with refused("skipRows"):
        spark.read.csv(path, header=True).collect()
    assert rows(spark.read.options(skipRows=1).csv(path, header=True).select("m")) == [("3",)]


def test_other_encodings_must_be_named(spark, tmp_path):
    with refused("Line 2 is not UTF-8.*`encoding`"):
        spark.read.text(write(tmp_path / "a.txt", "a\nJörg\n", "latin-1")).collect()
    assert column(
        spark.read.csv(write(tmp_path / "b.csv", "雪\n" * 50_000, "utf-16"), encoding="UTF-16").distinct()
    ) == ["雪"]


def test_inference_damages_no_value(spark, tmp_path):
    path = write(tmp_path / "a.csv", "007,12345678901234567890,3D,10:15,1.5\n12,1,4F,11:00,2\n")
    frame = spark.read.csv(path, inferSchema=True)
    assert bag(frame)[0] == ("007", Decimal("12345678901234567890"), "3D", "10:15", 1.5)


def test_a_long_id_among_fractions_keeps_its_digits(spark, tmp_path):
    values = ["1.5", "9007199254740993"]
    assert bag(spark.read.csv(write(tmp_path / "a.csv", "\n".join(values)), inferSchema=True)) == [(v,) for v in values]
    lines = "\n".join(f'{{"a":{value}}}' for value in values)
    assert bag(spark.read.json(write(tmp_path / "a.json", lines))) == [(v,) for v in values]


def test_writing_keeps_spaces_microseconds_and_null_rows(spark, tmp_path):
    for n, (schema, data) in enumerate(
        [
            ("s string, t timestamp", [(" a ", dt.datetime(2024, 1, 2, 3, 4, 5, 678901))]),
            ("s string", [(None,), (" ",)]),
        ]
    ):
        for kind in ("csv", "json"):
            spark.createDataFrame(data, schema).write.save(f"{tmp_path}/{kind}{n}", kind)
            assert bag(spark.read.load(f"{tmp_path}/{kind}{n}", kind, schema)) == data


def test_compressed_text(spark, tmp_path):
    for codec in ("gzip", "bzip2", "zstd"):
        spark.range(3).coalesce(1).write.json(f"{tmp_path}/{codec}", compression=codec)
        assert column(spark.read.json(f"{tmp_path}/{codec}")) == [0, 1, 2]
    assert bz2.decompress(data_files(tmp_path / "bzip2")[0].read_bytes()).startswith(b'{"id":0}\n')
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(random.Random(1).randbytes(9000).hex().encode())[:-50])
    with refused(r"cut\.txt\.gz"):
        spark.read.text(f"{tmp_path}/cut.txt.gz").collect()


def test_json_keeps_numbers_as_written_and_takes_sparks_extensions(spark, tmp_path):
    path = write(tmp_path / "a.json", '{\'d\':12345678901234567890.12,"x":NaN,"s":"\\ud83d\\udd25","o":{"a": 1.50}}')
    frame = spark.read.json(path, "d decimal(30,2), x double, s string, o string")
    assert rows(frame.selectExpr("d", "isnan(x)", "s", "o")) == [
        (Decimal("12345678901234567890.12"), True, "🔥", '{"a": 1.50}')
    ]


def test_a_misspelt_option_is_not_ignored(spark, tmp_path):
    with refused("`headers`.*header"):
        spark.read.option("headers", True).csv(write(tmp_path / "a.csv", "1\n")).collect()


def test_a_line_separator_within_the_field_separator_is_refused(spark, tmp_path):
    (tmp_path / "in.csv").write_text("a;b")
    with pytest.raises(PySparkException, match="`lineSep` must be a character that is not part of the separator"):
        spark.read.csv(str(tmp_path / "in.csv"), sep=";;;", lineSep=";").collect()
