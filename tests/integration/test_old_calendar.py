"""Files that count days before 1582-10-15 in the Julian calendar."""

import datetime as dt

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException
from support import column

# What Spark stores for each date in its hybrid calendar, read as a proleptic one.
STORED = {
    "1000-03-01": "1000-03-07",
    "1582-10-04": "1582-10-14",
    "1582-10-15": "1582-10-15",
    "1800-01-01": "1800-01-01",
}
LEGACY = {
    "org.apache.spark.version": "4.1.2",
    "org.apache.spark.legacyDateTime": "",
    "org.apache.spark.legacyINT96": "",
}


def stored_table(notes=None):
    days = [dt.date.fromisoformat(day) for day in STORED.values()]
    times = pa.array([dt.datetime.combine(day, dt.time(12)) for day in days], pa.timestamp("us", "UTC"))
    maps = pa.array([[("k", [day, None])] for day in days], pa.map_(pa.string(), pa.list_(pa.date32())))
    return pa.table({"d": days, "t": times, "m": maps}, metadata=notes)


def texts(frame, expression):
    return column(frame.selectExpr(f"string({expression})"))


@pytest.fixture(autouse=True)
def utc(spark):
    spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.parametrize("int96", [False, True])
@pytest.mark.parametrize("notes", [LEGACY, {"org.apache.spark.version": "2.4.8"}])
def test_parquet_that_names_the_old_calendar_is_converted(spark, tmp_path, notes, int96):
    pq.write_table(stored_table(notes), tmp_path / "a.parquet", use_deprecated_int96_timestamps=int96, row_group_size=1)
    frame = spark.read.parquet(str(tmp_path))
    assert texts(frame, "d") == texts(frame, "m.k[0]") == list(STORED)
    assert texts(frame, "t") == [f"{day} 12:00:00" for day in STORED]
    assert frame.where("d = DATE'1000-03-01' AND t < TIMESTAMP'1000-03-02'").count() == 1


def test_old_timestamps_of_another_zone_are_refused(spark, tmp_path):
    pq.write_table(stored_table(LEGACY | {"org.apache.spark.timeZone": "Europe/Paris"}), tmp_path / "a.parquet")
    frame = spark.read.parquet(str(tmp_path))
    assert texts(frame, "d") == list(STORED)
    with pytest.raises(PySparkException, match=r"`t` has a timestamp before 1900"):
        frame.collect()


def test_options_decide_where_the_file_does_not(spark, tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(stored_table({"org.apache.spark.sql.parquet.row.metadata": "{}"}), path)
    assert texts(spark.read.parquet(str(path)), "d") == list(STORED.values())
    old = tmp_path / "old.parquet"
    old.write_bytes(path.read_bytes().replace(b"parquet-cpp-arrow", b"parquet-mr       "))
    with pytest.raises(PySparkException, match="datetimeRebaseMode"):
        texts(spark.read.parquet(str(old)), "d")
    for mode, days in [("LEGACY", STORED), ("CORRECTED", STORED.values())]:
        assert texts(spark.read.option("datetimeRebaseMode", mode).parquet(str(old)), "d") == list(days)


def as_if_from_java(path):
    """The footer's field 9 names the writer, and is followed by the calendar or the library's version."""
    before, found, after = path.read_bytes().rpartition(b"\x48\x01\x62")
    assert found
    copy = path.with_name("java.orc")
    copy.write_bytes(before + b"\x48\x00\x62" + after)
    return str(copy)


def test_orc_from_java_is_converted(spark, tmp_path):
    path = tmp_path / "a.orc"
    pyarrow.orc.write_table(stored_table().drop_columns("t"), path, compression="uncompressed")
    assert texts(spark.read.orc(str(path)), "d") == list(STORED.values())
    frame = spark.read.orc(as_if_from_java(path))
    assert texts(frame, "d") == texts(frame, "m.k[0]") == list(STORED)
    assert frame.where("d = DATE'1000-03-01'").count() == 1


@pytest.mark.parametrize("compression", ["none", "zstd", "snappy"])
def test_our_orc_names_its_calendar(spark, tmp_path, compression):
    spark.sql("SELECT DATE'1000-03-01' AS d").write.orc(str(tmp_path / "out"), compression=compression)
    [path] = (tmp_path / "out").glob("*.orc")
    assert pyarrow.orc.read_table(path)["d"].to_pylist() == [dt.date(1000, 3, 1)]
    assert texts(spark.read.orc(as_if_from_java(path) if compression == "none" else str(path)), "d") == ["1000-03-01"]
