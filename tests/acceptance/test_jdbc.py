"""Reading and writing MySQL (as MariaDB) and PostgreSQL through the jdbc format."""

import datetime as dt
import json
from decimal import Decimal

import pytest
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import functions as F
from support import bag, column, one, partition_sizes, plan, rows, rows_served


def typed(frame):
    """{column: (type, value)} of the row with id 1, after checking that the row with id 2 is all NULL."""
    full, empty = frame.orderBy("id").collect()
    assert tuple(empty) == (2,) + (None,) * (len(empty) - 1)
    return {name: (kind, full[name]) for name, kind in frame.dtypes[1:]}


def check_types(spark, database, cases, **options):
    """Each case is (database type, database literal, expected type, expected value)."""
    columns = ", ".join(f"c{n} {case[0]} NULL" for n, case in enumerate(cases))
    database.sql(f"""
        CREATE TABLE kinds (id INT, {columns});
        INSERT INTO kinds VALUES (1, {", ".join(case[1] for case in cases)});
        INSERT INTO kinds (id) VALUES (2);
    """)
    found = typed(database.read(spark, "kinds", **options))
    assert [(case[0], *found[f"c{n}"]) for n, case in enumerate(cases)] == [(c[0], c[2], c[3]) for c in cases]


def test_mysql_numbers(spark, mysql):
    check_types(
        spark,
        mysql,
        [
            ("TINYINT", "-128", "tinyint", -128),
            ("SMALLINT", "-32768", "smallint", -32768),
            ("MEDIUMINT", "-8388608", "int", -8388608),
            ("INT", "-2147483648", "int", -(2**31)),
            ("BIGINT", "-9223372036854775808", "bigint", -(2**63)),
            ("TINYINT UNSIGNED", "255", "smallint", 255),
            ("SMALLINT UNSIGNED", "65535", "int", 65535),
            ("INT UNSIGNED", "4294967295", "bigint", 2**32 - 1),
            ("BIGINT UNSIGNED", "18446744073709551615", "decimal(20,0)", Decimal(2**64 - 1)),
            ("DECIMAL(12,4)", "-12345678.0001", "decimal(12,4)", Decimal("-12345678.0001")),
            ("DECIMAL(38,0)", "9" * 38, "decimal(38,0)", Decimal("9" * 38)),
            ("FLOAT", "1.25", "float", 1.25),
            ("DOUBLE", "0.1", "double", 0.1),
            ("TINYINT(1)", "1", "boolean", True),
            ("BOOLEAN", "0", "boolean", False),
            ("BIT(1)", "b'1'", "boolean", True),
        ],
    )


def test_mysql_tinyint1_as_a_number(spark, mysql):
    mysql.sql("CREATE TABLE t (state TINYINT(1)); INSERT INTO t VALUES (0), (1), (2), (-7)")
    frame = mysql.read(spark, "t", url=mysql.url + "?tinyInt1isBit=false")
    assert (frame.dtypes, column(frame)) == ([("state", "tinyint")], [-7, 0, 1, 2])


def test_mysql_text_bytes_and_dates(spark, mysql):
    check_types(
        spark,
        mysql,
        [
            ("VARCHAR(20)", "'数据🔥 é'", "string", "数据🔥 é"),
            ("VARCHAR(20) CHARACTER SET gbk", "'内存'", "string", "内存"),
            ("VARCHAR(20) CHARACTER SET latin1", "'Größe'", "string", "Größe"),
            ("MEDIUMTEXT", "repeat('长', 70000)", "string", "长" * 70000),
            ("ENUM('new','paid')", "'paid'", "string", "paid"),
            ("JSON", """'{"k": [1, 2]}'""", "string", '{"k": [1, 2]}'),
            ("VARBINARY(4)", "x'00ff'", "binary", b"\x00\xff"),
            ("BLOB", "x'c328'", "binary", b"\xc3\x28"),
            ("DATE", "'2024-02-29'", "date", dt.date(2024, 2, 29)),
            ("YEAR", "2019", "date", dt.date(2019, 1, 1)),
            ("DATETIME(6)", "'1965-04-05 08:00:00.000123'", "timestamp", dt.datetime(1965, 4, 5, 8, 0, 0, 123)),
            ("TIMESTAMP(3)", "'2023-04-05 23:59:59.250'", "timestamp", dt.datetime(2023, 4, 5, 23, 59, 59, 250000)),
        ],
        url=mysql.url + "?serverTimezone=UTC&characterEncoding=utf-8",
    )


def test_postgres_scalars(spark, postgres):
    postgres.sql("CREATE TYPE mood AS ENUM ('calm', 'busy')")
    key = "123e4567-e89b-42d3-a456-426614174000"
    check_types(
        spark,
        postgres,
        [
            ("smallint", "-32768", "smallint", -32768),
            ("integer", "2147483647", "int", 2**31 - 1),
            ("bigint", "9223372036854775807", "bigint", 2**63 - 1),
            ("real", "0.5", "float", 0.5),
            ("double precision", "'-Infinity'", "double", float("-inf")),
            ("numeric(10,3)", "-0.007", "decimal(10,3)", Decimal("-0.007")),
            ("numeric", "1234.5", "decimal(38,18)", Decimal("1234.5")),
            ("boolean", "true", "boolean", True),
            ("text", "'数据🔥'", "string", "数据🔥"),
            ("char(4)", "'ab'", "string", "ab  "),
            ("mood", "'busy'", "string", "busy"),
            ("bytea", r"'\x00ff5c'", "binary", b"\x00\xff\\"),
            ("uuid", f"'{key}'", "string", key),
            ("jsonb", """'{"b":1,"a":null}'""", "string", '{"a": null, "b": 1}'),
            ("date", "'1999-12-31'", "date", dt.date(1999, 12, 31)),
            ("timestamp", "'2023-04-05 08:00:00.5'", "timestamp", dt.datetime(2023, 4, 5, 8, 0, 0, 500000)),
            ("timestamptz", "'2023-04-05 08:00+08'", "timestamp", dt.datetime(2023, 4, 5, 0, 0)),
        ],
    )


def test_postgres_arrays(spark, postgres):
    check_types(
        spark,
        postgres,
        [
            ("integer[]", "'{1,NULL,3}'", "array<int>", [1, None, 3]),
            ("bigint[]", "'{}'", "array<bigint>", []),
            (
                "text[]",
                """ARRAY['a,b', 'say "x"', 'NULL', NULL, '']""",
                "array<string>",
                ["a,b", 'say "x"', "NULL", None, ""],
            ),
            ("boolean[]", "'{t,f}'", "array<boolean>", [True, False]),
            ("numeric(5,2)[]", "'{1.5}'", "array<decimal(5,2)>", [Decimal("1.50")]),
            ("date[]", "'{2020-01-02}'", "array<date>", [dt.date(2020, 1, 2)]),
        ],
    )


def test_instants_follow_the_session_zone_and_wall_clocks_do_not(spark, source):
    wall, instant = ("DATETIME", "TIMESTAMP") if source.kind == "mysql" else ("timestamp", "timestamptz")
    source.sql(f"""
        CREATE TABLE t (wall {wall}, instant {instant}, born DATE);
        INSERT INTO t VALUES ('2023-04-05 08:00:00', '2023-04-05 20:00:00', '2023-04-05');
    """)
    for zone, local in [("Asia/Shanghai", "2023-04-06 04:00:00"), ("America/New_York", "2023-04-05 16:00:00")]:
        spark.conf.set("spark.sql.session.timeZone", zone)
        frame = source.read(spark, "t", preferTimestampNTZ="true")
        assert [kind for _, kind in frame.dtypes] == ["timestamp_ntz", "timestamp", "date"]
        assert rows(frame.selectExpr("string(wall)", "string(instant)", "string(born)")) == [
            ("2023-04-05 08:00:00", local, "2023-04-05")
        ]


@pytest.fixture
def orders(source):
    source.sql("""
        CREATE TABLE orders (id INT PRIMARY KEY, buyer INT, amount DECIMAL(8,2), placed DATE);
        INSERT INTO orders VALUES
          (1, NULL, 10.50, '2024-01-03'), (2, -5, 20.00, '2024-01-20'), (3, 0, 5.25, '2024-02-01'),
          (4, 10, 7.75, '2024-02-14'), (5, 19, NULL, '2024-03-09'), (6, 25, 100.00, NULL),
          (7, 39, 1.00, '2023-06-30'), (8, 1000, 2.50, '2025-12-31');
    """)
    return source


def test_query_subquery_and_custom_schema(spark, orders):
    inner = "SELECT id, amount FROM orders WHERE id < 4"
    expected = [(1, Decimal("10.50")), (2, Decimal("20.00"))]
    assert bag(orders.read(spark, query=inner).where("amount > 6")) == expected
    assert bag(orders.read(spark, f"({inner}) AS early").where("amount > 6")) == expected
    recast = orders.read(spark, query=inner, customSchema="id BIGINT, amount DOUBLE", fetchsize="2")
    assert (recast.dtypes, bag(recast)) == ([("id", "bigint"), ("amount", "double")], [(1, 10.5), (2, 20.0), (3, 5.25)])


def test_partitioned_reads_keep_null_and_out_of_range_keys(spark, orders):
    by_buyer = spark.read.jdbc(orders.url, "orders", "buyer", 0, 40, 4, properties=orders.properties)
    assert partition_sizes(by_buyer) == [3, 2, 1, 2]
    by_day = orders.read(
        spark, "orders", partitionColumn="placed", lowerBound="2024-01-01", upperBound="2024-03-31", numPartitions=3
    )
    assert partition_sizes(by_day) == [4, 2, 2]
    narrow = orders.read(spark, "orders", partitionColumn="buyer", lowerBound=0, upperBound=3, numPartitions=8)
    widest = orders.read(
        spark, "orders", partitionColumn="id", lowerBound=-(2**63), upperBound=2**63 - 1, numPartitions=4
    )
    assert column(by_buyer) == column(by_day) == column(narrow) == column(widest) == list(range(1, 9))


def test_one_partition_for_each_predicate(spark, orders):
    frame = spark.read.jdbc(
        orders.url, "orders", predicates=["id <= 2", "id = 5 OR id > 6"], properties=orders.properties
    )
    assert (partition_sizes(frame), column(frame)) == ([2, 3], [1, 2, 5, 7, 8])
    assert column(frame.where("amount > 2")) == [1, 2, 8]


def test_filters_give_the_same_rows_pushed_down_or_not(spark, orders):
    answers = {
        "amount BETWEEN 5.25 AND 10.5": [1, 3, 4],
        "buyer <> 0 AND id < 5": [2, 4],
        "buyer IN (10, 39) OR placed IS NULL": [4, 6, 7],
        "NOT (buyer <=> 0) AND placed < DATE'2024-02-02'": [1, 2, 7],
    }
    pushed, local = orders.read(spark, "orders"), orders.read(spark, "orders", pushDownPredicate="false")
    assert "PushedFilters" in plan(pushed.where("id = 1"), "formatted")
    for frame in [pushed, local]:
        assert {test: column(frame.where(test)) for test in answers} == answers


def test_a_key_filter_is_evaluated_by_the_database(spark, mysql):
    mysql.sql("CREATE TABLE big (id INT PRIMARY KEY, sq INT); INSERT INTO big SELECT seq, seq * seq FROM seq_1_to_5000")
    assert rows(mysql.read(spark, "big").where("id = 70")) == [(70, 4900)]
    assert rows_served(mysql, "big") < 10


def test_filters_with_quotes_wildcards_and_chinese(spark, source):
    values = ["o'neil", 'say "hi"', "50%", "50x", "a_b", "axb", "北京🔥", "x'); --", "c:\\temp"]
    source.write(spark.createDataFrame(list(enumerate(values)), "id int, `the text` string"), "notes")
    notes, text = source.read(spark, "notes"), F.col("the text")
    assert bag(notes) == list(enumerate(values))
    assert [column(notes.where(text == value)) for value in values[:8]] == [[n] for n in range(8)]
    assert column(notes.where(text.endswith("0%"))) == [2]
    assert column(notes.where(text.startswith("a_"))) == [4]
    assert column(notes.where(text.contains("京"))) == [6]


def test_filters_with_backslashes(spark, postgres):
    postgres.sql(
        r"CREATE TABLE paths (id INT, p TEXT); INSERT INTO paths VALUES (1,'c:\temp'), (2,E'c:\temp'), (3,'end\')"
    )
    paths = postgres.read(spark, "paths")
    assert [column(paths.where(F.col("p") == value)) for value in ["c:\\temp", "c:\temp", "end\\"]] == [[1], [2], [3]]
    local = postgres.read(spark, "paths", pushDownPredicate="false")
    assert column(local.where(F.col("p").startswith("c:\\"))) == [1]


def test_save_modes(spark, source):
    def save(values, mode):
        source.write(spark.createDataFrame([(v,) for v in values], "n int"), "out1", mode)
        return [int(n) for (n,) in source.sql("SELECT n FROM out1 ORDER BY n")]

    assert save([1, 2], "error") == [1, 2]
    with pytest.raises(AnalysisException, match="already exists"):
        save([3], "error")
    assert save([4], "ignore") == [1, 2]
    assert save([5], "append") == [1, 2, 5]
    assert save([6], "overwrite") == [6]


def test_overwrite_with_truncate_keeps_the_table_definition(spark, source):
    source.sql(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, note VARCHAR(9) DEFAULT 'kept'); INSERT INTO t VALUES (-1, 'old')"
    )
    source.write(spark.range(0, 2500, 1, 3), "t", "overwrite", truncate="true", batchsize=400)
    assert source.sql("SELECT count(*), min(id), max(id), min(note), max(note) FROM t") == [
        ("2500", "0", "2499", "kept", "kept")
    ]
    with pytest.raises(PySparkException, match="(?i)duplicate"):
        source.write(spark.range(1), "t", "append")


def test_written_types_come_back(spark, source):
    schema = "id int, n bigint, x double, m decimal(12,3), ok boolean, s string, raw binary, d date, ts timestamp"
    data = [
        (
            1,
            2**53 + 1,
            0.1,
            Decimal("-1.005"),
            True,
            "雪🔥'\\",
            b"\x00'\xff",
            dt.date(2001, 2, 3),
            dt.datetime(2020, 5, 6, 7, 8, 9),
        ),
        (2,) + (None,) * 8,
    ]
    frame = spark.createDataFrame(data, schema)
    frame.write.option("createTableColumnTypes", "s VARCHAR(30)").jdbc(
        source.url, "copy1", properties=source.properties
    )
    back = spark.read.jdbc(source.url, "copy1", properties=source.properties)
    assert (back.dtypes, rows(back.orderBy("id"))) == (frame.dtypes, data)
    here = "database()" if source.kind == "mysql" else "'public'"
    assert source.sql(
        f"SELECT character_maximum_length FROM information_schema.columns WHERE table_schema = {here} AND column_name = 's'"
    ) == [("30",)]


def using_jdbc(database, table):
    return "USING jdbc OPTIONS (" + ", ".join(f"{k} '{v}'" for k, v in database.options(dbtable=table).items()) + ")"


def test_views_and_tables_using_jdbc(spark, db, orders):
    spark.sql(f"CREATE TEMPORARY VIEW v {using_jdbc(orders, 'orders')}")
    spark.sql(f"CREATE TABLE t {using_jdbc(orders, 'orders')}")
    spark.sql("CACHE TABLE t")
    spark.sql("INSERT INTO t VALUES (9, 1, 3.00, DATE'2024-04-01')")
    assert [one(spark.sql(f"SELECT sum(amount) FROM {name}")) for name in "tv"] == [Decimal("150.00")] * 2
    spark.sql("DROP TABLE t")
    assert orders.sql("SELECT count(*) FROM orders") == [("9",)]


def test_join_across_the_two_databases(spark, mysql, postgres):
    mysql.sql("""CREATE TABLE ev (who INT, body JSON); INSERT INTO ev VALUES (1,'{"n":2}'), (1,'{"n":5}'), (2,'{}')""")
    postgres.sql("""CREATE SCHEMA crm; CREATE TABLE crm."People" (who BIGINT, "Name" TEXT);
                    INSERT INTO crm."People" VALUES (1,'Ai'), (2,'Bo'), (3,'Cy')""")
    events = mysql.read(spark, "ev").select("who", F.get_json_object("body", "$.n").cast("int").alias("n"))
    report = postgres.read(spark, 'crm."People"').join(events, "who", "left").groupBy("name").agg(F.sum("n").alias("n"))
    postgres.write(report, "crm.report")
    assert [json.loads(r) for (r,) in postgres.sql("SELECT to_json(r) FROM crm.report r ORDER BY name")] == [
        {"name": "Ai", "n": 7},
        {"name": "Bo", "n": None},
        {"name": "Cy", "n": None},
    ]


def test_errors_say_what_the_database_said(spark, orders):
    with pytest.raises(PySparkException, match="Access denied|password authentication failed") as caught:
        orders.read(spark, "orders", password="not-the-Passw0rd").collect()
    assert "not-the-Passw0rd" not in str(caught.value)
    with pytest.raises(PySparkException, match="no_such_orders"):
        orders.read(spark, "no_such_orders").collect()
    with pytest.raises(PySparkException, match="(?s)dbtable.*query"):
        orders.read(spark, "orders", query="SELECT 1").collect()
    assert orders.read(spark, "orders").count() == 8


def test_the_password_is_in_no_plan_or_description(spark, db, postgres):
    postgres.sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    secret = postgres.properties["password"]
    spark.sql(f"CREATE TABLE t {using_jdbc(postgres, 't')}")
    in_url = spark.read.jdbc(f"{postgres.url}?user=analyst&password={secret}", "t")
    for frame in [postgres.read(spark, "t"), in_url.cache(), spark.table("t")]:
        assert rows(frame) == [(1,)]
        assert secret not in plan(frame, "extended") + plan(frame, "formatted")
    for statement in ["DESCRIBE EXTENDED t", "SHOW CREATE TABLE t"]:
        text = str(rows(spark.sql(statement)))
        assert "jdbc" in text and secret not in text
