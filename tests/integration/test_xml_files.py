"""XML files."""

import random
from xml.etree import ElementTree

import pytest
from pyspark.errors import PySparkException
from support import bag, data_files, rows, write

SHELF = """<?xml version="1.0"?>
<shelf><!-- <book>no</book> -->
  <book id="1" note="a > b"><title>A &amp; B</title><tag>x</tag><tag>y</tag><price unit="EUR">1.5</price></book>
  <bookend/>
  <book id="2"><title><![CDATA[</book> & more]]></title><price>2</price></book><book id="3"/>
</shelf>
"""


def test_rows_are_found_by_their_tag(spark, tmp_path):
    frame = spark.read.xml(write(tmp_path / "a.xml", SHELF), rowTag="book")
    assert frame.schema.simpleString() == (
        "struct<_id:bigint,_note:string,price:struct<_VALUE:double,_unit:string>,tag:array<string>,title:string>"
    )
    assert rows(frame) == [
        (1, "a > b", (1.5, "EUR"), ["x", "y"], "A & B"),
        (2, None, (2.0, None), None, "</book> & more"),
        (3, None, None, None, None),
    ]
    assert frame.count() == 3


@pytest.mark.parametrize("record", ["<r><n>x</n></r>", "<r><n>&own;</n></r>", "<r><n>2</n>"])
def test_a_malformed_record_is_an_error_unless_a_mode_is_given(spark, tmp_path, record):
    path = write(tmp_path / "a.xml", "<all>\n<r><n>1</n></r>\n" + record)
    with pytest.raises(PySparkException, match=r"a\.xml.*Line 3 .*`mode`"):
        spark.read.xml(path, rowTag="r", schema="n int").collect()
    assert rows(spark.read.xml(path, rowTag="r", schema="n int", mode="DROPMALFORMED")) == [(1,)]


def test_what_is_written_is_xml_and_reads_back(spark, tmp_path):
    draw = random.Random(1)

    def text():
        return "[" + "".join(draw.choices("<>&\"'/r é\n\r\t]", k=draw.randrange(400))) + "]"

    # Enough that records cross the reader's blocks.
    data = [(n, text(), [text(), text()], (n / 4, text())) for n in range(3000)]
    schema = "n long, _a string, r array<string>, s struct<x: double, _y: string>"
    spark.createDataFrame(data, schema).coalesce(1).write.xml(str(tmp_path / "out"), rowTag="r")
    assert [len(ElementTree.parse(file).getroot()) for file in data_files(tmp_path / "out")] == [3000]
    assert bag(spark.read.xml(str(tmp_path / "out"), rowTag="r", schema=schema)) == bag(
        spark.createDataFrame(data, schema)
    )
