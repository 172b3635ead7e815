"""Ways in which other engines misread or damage a database's table."""

import datetime as dt
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F
from support import bag, column, fails, one, partition_sizes, plan, rows, rows_served

from tests.harness.databases import free_port
from tests.harness.sanitizers import SANITIZED


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def tables(database):
    schema = "database()" if database.kind == "mysql" else "'public'"
    where = f"table_schema = {schema} AND table_type = 'BASE TABLE'"
    return sorted(name for (name,) in database.sql(f"SELECT table_name FROM information_schema.tables WHERE {where}"))


def sleeper(database, seconds):
    return f"SELECT sleep({seconds}) AS z" if database.kind == "mysql" else f"SELECT 0 AS z FROM pg_sleep({seconds})"


def sleeping(database):
    """The ids of the sessions that run a sleeper."""
    if database.kind == "mysql":
        found = database.sql("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'")
    else:
        found = database.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    return [int(number) for (number,) in found]


def agree(spark, database, table, conditions, **options):
    """Checks that each condition picks the same ids pushed down, not pushed down and cached. Returns them."""
    pushed = database.read(spark, table, **options)
    local = database.read(spark, table, pushDownPredicate="false", **options).cache()
    answers = [column(local.where(condition)) for condition in conditions]
    for condition, expected in zip(conditions, answers, strict=True):
        assert column(pushed.where(condition)) == expected, condition
    return answers


# Partitions


def test_ranges_hold_each_row_once(spark, source):
    keys = [None, -(2**63), -5, *range(8), 100, 2**63 - 1]
    values = ", ".join(f"({n}, {'NULL' if key is None else key})" for n, key in enumerate(keys))
    source.sql(f"CREATE TABLE t (id INT, k BIGINT); INSERT INTO t VALUES {values}")
    for lower, upper in [(0, 7), (3, 3), (-(2**63), 2**63 - 1), (2**63 - 3, 2**63 - 1), (-(2**63), -(2**63) + 9)]:
        frame = source.read(spark, "t", partitionColumn="k", lowerBound=lower, upperBound=upper, numPartitions=8)
        assert bag(frame) == list(enumerate(keys))


@pytest.mark.parametrize("name", ["n", "m", "d", "ts"])
def test_missing_bounds_are_looked_up(spark, source, name):
    values = ", ".join(f"({n}, {n}.5, '2024-01-{n + 1:02}', '2024-01-01 {n}:00:00')" for n in range(21))
    source.sql(f"CREATE TABLE t (n INT, m DECIMAL(5,1), d DATE, ts TIMESTAMP); INSERT INTO t VALUES {values}")
    assert partition_sizes(source.read(spark, "t", partitionColumn=name, numPartitions=4)) == [5, 5, 5, 6]
    source.sql("DELETE FROM t")
    assert source.read(spark, "t", partitionColumn=name, numPartitions=4).count() == 0


def test_postgres_partitions_share_a_snapshot(spark, postgres):
    postgres.sql("CREATE TABLE t AS SELECT n FROM generate_series(0, 5) n")
    # Each partition moves all rows out of the way, and commits that, before it reads.
    frame = postgres.read(
        spark, "t", partitionColumn="n", lowerBound=0, upperBound=6, numPartitions=3,
        sessionInitStatement="UPDATE t SET n = n + 100",
    )  # fmt: skip
    assert column(frame) == [0, 1, 2, 3, 4, 5]
    assert postgres.sql("SELECT min(n) FROM t") == [("300",)]
    wait_until(lambda: not postgres.sql("SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'"))


# Streaming


def test_a_gigabyte_streams_through_a_small_worker(start_cluster, connect, source):
    numbers = "seq_1_to_5000" if source.kind == "mysql" else "generate_series(1, 5000) seq"
    cluster = start_cluster(workers=1, memory="128m")
    query = f"SELECT repeat(concat(seq % 10, ''), 200000) AS s FROM {numbers}"
    frame = source.read(connect(url=cluster.url), query=query, sslMode="disable")
    assert one(frame.selectExpr("sum(octet_length(s))")) == 10**9
    assert SANITIZED or cluster.worker_memory("VmHWM") < 200 << 20


def test_cancelling_ends_the_query_on_the_server(spark, source):
    with ThreadPoolExecutor() as pool:
        result = pool.submit(source.read(spark, query=sleeper(source, 600)).collect)
        wait_until(lambda: sleeping(source))
        spark.interruptAll()
        with fails("OPERATION_CANCELED"):
            result.result()
    wait_until(lambda: not sleeping(source))


def test_query_timeout(spark, source):
    with pytest.raises(PySparkException, match="queryTimeout"):
        source.read(spark, query=sleeper(source, 600), queryTimeout=1).collect()
    wait_until(lambda: not sleeping(source))


def test_a_dropped_connection_names_the_server(spark, source):
    with ThreadPoolExecutor() as pool:
        result = pool.submit(source.read(spark, query=sleeper(source, 600)).collect)
        wait_until(lambda: sleeping(source))
        (session,) = sleeping(source)
        source.sql(f"KILL {session}" if source.kind == "mysql" else f"SELECT pg_terminate_backend({session})")
        with pytest.raises(PySparkException, match=f"127.0.0.1:{source.server.port}"):
            result.result()


def test_limits_are_pushed_only_past_exact_filters(spark, mysql):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9)); INSERT INTO t SELECT seq, seq FROM seq_1_to_5000")
    frame = mysql.read(spark, "t")
    assert len(frame.where("id > 100").limit(3).collect()) == 3
    assert rows_served(mysql, "t") < 10
    assert len(frame.where("s LIKE '4___' AND id % 100 = 0").limit(3).collect()) == 3


# Values


def test_unsigned_integers_arrive_and_filter_exactly(spark, mysql):
    largest = [2**8 - 1, 2**16 - 1, 2**24 - 1, 2**32 - 1, 2**64 - 1]
    kinds = ["TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"]
    columns = ", ".join(f"c{n} {kind} UNSIGNED" for n, kind in enumerate(kinds))
    mysql.sql(f"CREATE TABLE t (id INT, {columns}); INSERT INTO t VALUES {(1, *largest)}, (2, 0, 0, 0, 0, {2**64 - 2})")
    assert bag(mysql.read(spark, "t"))[0] == (1, *largest)
    conditions = [f"c{n} = {value}" for n, value in enumerate(largest)] + ["c3 > -1", f"c4 IN ({2**64 - 1}, 5)"]
    assert agree(spark, mysql, "t", conditions) == [[1]] * 5 + [[1, 2], [1]]


@pytest.mark.parametrize("kind", ["DATE", "DATETIME", "TIMESTAMP"])
def test_zero_dates(spark, mysql, kind):
    mysql.sql(f"""
        SET sql_mode = ''; CREATE TABLE t (id INT, born {kind} NULL);
        INSERT INTO t VALUES (1, '0000-00-00'), (2, NULL), (3, '2020-01-02')
    """)
    with pytest.raises(PySparkException, match="born.*zeroDateTimeBehavior"):
        mysql.read(spark, "t").collect()
    conditions = ["born IS NULL", "born IS NOT NULL", "born < '2021-01-01'", "NOT (born <=> '2020-01-02')"]
    assert agree(spark, mysql, "t", conditions, zeroDateTimeBehavior="CONVERT_TO_NULL") == [[1, 2], [3], [3], [1, 2]]
    assert rows(mysql.read(spark, "t", zeroDateTimeBehavior="CONVERT_TO_NULL").where(conditions[1]).limit(1))[0][0] == 3
    assert agree(spark, mysql, "t", ["born < '0002-01-01'"], zeroDateTimeBehavior="ROUND") == [[1]]


def test_three_time_zones(start_cluster, connect, source):
    spark = connect(url=start_cluster(workers=1, env={"TZ": "Asia/Kolkata"}).url)
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    if source.kind == "mysql":
        wall, instant, zone = "DATETIME(6)", "TIMESTAMP(6)", {"sessionVariables": "time_zone='+09:00'"}
    else:
        wall, instant, zone = "timestamp", "timestamptz", {"options": "-c timezone=JST-9"}
    # The second row's wall clock is skipped in New York.
    source.sql(f"""
        CREATE TABLE t (id INT, wall {wall}, instant {instant});
        INSERT INTO t VALUES (1, '2023-04-05 08:00', '2023-04-05 20:00'), (2, '2023-03-12 02:30', NULL)
    """)
    texts = source.read(spark, "t", **zone).selectExpr("id", "string(wall)", "string(instant)")
    assert bag(texts) == [(1, "2023-04-05 08:00:00", "2023-04-05 16:00:00"), (2, "2023-03-12 03:30:00", None)]
    conditions = ["wall = '2023-04-05 08:00'", "wall >= '2023-03-12 03:15'", "wall < '2023-03-12 03:15'"]
    conditions += ["instant = '2023-04-05 16:00'", "instant < '2023-04-05 16:00'"]
    assert agree(spark, source, "t", conditions, **zone) == [[1], [1, 2], [], [1], []]

    later = "TIMESTAMP '2023-06-01 08:00:00.000123'"
    source.write(spark.sql(f"SELECT 3 AS id, {later} AS wall, {later} AS instant"), "t", "append", **zone)
    ((written_wall, written_instant),) = source.sql("SELECT wall, instant FROM t WHERE id = 3")
    assert (written_wall, written_instant[:26]) == ("2023-06-01 08:00:00.000123", "2023-06-01 12:00:00.000123")


def test_server_timezone_says_what_a_datetime_means(spark, mysql):
    mysql.sql("CREATE TABLE t (id INT, wall DATETIME); INSERT INTO t VALUES (1, '2023-04-05 08:00')")
    url = mysql.url + "?serverTimezone=GMT%2B8"
    assert rows(mysql.read(spark, "t", url=url)) == [(1, dt.datetime(2023, 4, 5))]
    assert agree(spark, mysql, "t", ["wall = '2023-04-05 00:00'"], url=url) == [[1]]


def test_tinyint1_holding_two_is_an_error(spark, mysql):
    mysql.sql("CREATE TABLE t (state TINYINT(1)); INSERT INTO t VALUES (0), (1), (2)")
    frame = mysql.read(spark, "t")
    for query in [frame, frame.where("state = true"), frame.where("NOT state")]:
        with pytest.raises(PySparkException, match="state.*tinyInt1isBit=false"):
            query.collect()


def test_mysql_text_is_not_padded_and_bits_are_bytes(spark, mysql):
    mysql.sql("""
        CREATE TABLE t (e ENUM('new', 'shipped'), s SET('a', 'b', 'c'), c CHAR(9), b BIT(12), at TIME(3));
        INSERT INTO t VALUES ('new', 'a,c', 'x', x'0a03', '13:14:15.5')
    """)
    assert rows(mysql.read(spark, "t")) == [
        ("new", "a,c", "x", b"\x0a\x03", dt.datetime(1970, 1, 1, 13, 14, 15, 500000))
    ]


@pytest.mark.parametrize(("kind", "definition"), [("postgres", "numeric"), ("mysql", "DECIMAL(65,30)")])
def test_numbers_are_rounded_only_on_request(request, spark, kind, definition):
    database = request.getfixturevalue(kind)
    database.sql(f"CREATE TABLE t (n {definition}); INSERT INTO t VALUES (1.125)")
    assert one(database.read(spark, "t")) == Decimal("1.125")
    database.sql("UPDATE t SET n = 0.1234567890123456789012")
    with pytest.raises(PySparkException, match="`n`.*customSchema"):
        database.read(spark, "t").collect()
    assert one(database.read(spark, "t", customSchema="n DECIMAL(30,22)")) == Decimal("0.1234567890123456789012")
    assert one(database.read(spark, "t", customSchema="n DECIMAL(5,4)")) == Decimal("0.1235")


def test_postgres_arrays_of_two_dimensions(spark, postgres):
    postgres.sql("CREATE TABLE t (a int[][]); INSERT INTO t VALUES ('{{1,2,3},{4,NULL,6}}'), ('{}'), (NULL)")
    assert rows(postgres.read(spark, "t")) == [([[1, 2, 3], [4, None, 6]],), ([],), (None,)]
    postgres.sql("INSERT INTO t VALUES ('{1}')")
    with pytest.raises(PySparkException, match="`a`.*dimensions"):
        postgres.read(spark, "t").collect()


def test_postgres_decimals_of_every_shape(spark, postgres):
    shapes = [(1, 0), (4, 4), (5, 1), (9, 2), (18, 7), (19, 0), (38, 0), (38, 19), (38, 38)]
    digits = ["0", "1", "-10000", "1" + "0" * 37, "9" * 38, "-" + "1020304050" * 4]
    expected = [tuple(Decimal(f"{text[: p + text.startswith('-')]}e-{s}") for p, s in shapes) for text in digits]
    columns = ", ".join(f"c{n} numeric{shape}" for n, shape in enumerate(shapes))
    values = ", ".join(f"({', '.join(map(str, row))})" for row in expected)
    postgres.sql(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {values}")
    assert rows(postgres.read(spark, "t")) == expected


def test_other_postgres_types(spark, postgres):
    query = """
        SELECT '10.0.0.1'::inet AS a, interval '1 day' AS b, 12::oid AS c, B'1'::bit(1) AS d,
               '{"[1]",NULL}'::json[] AS e, 'infinity'::date AS f, '01:02:03'::time AS g,
               ROW(NULL, NULL) AS h, NULL::uuid AS i
    """
    assert rows(postgres.read(spark, query=query)) == [
        ("10.0.0.1", "1 day", 12, True, ["[1]", None], dt.date.max, dt.datetime(1970, 1, 1, 1, 2, 3), "(,)", None)
    ]


def test_a_column_that_was_widened_is_never_cut(spark, source):
    source.sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    source.read(spark, "t").createOrReplaceTempView("t")
    source.sql("DROP TABLE t; CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (2)")
    assert one(spark.table("t")) == 2
    source.sql("INSERT INTO t VALUES (5000000000)")
    with fails("CAST_OVERFLOW"):
        spark.table("t").collect()


# Filters


@pytest.mark.parametrize(
    ("kind", "definition"),
    [
        ("mysql", "VARCHAR(9) COLLATE utf8mb4_general_ci"),
        ("mysql", "VARCHAR(9) CHARACTER SET latin1"),
        ("postgres", "text COLLATE blind"),
    ],
)
def test_collations_do_not_change_answers(request, spark, kind, definition):
    database = request.getfixturevalue(kind)
    if kind == "postgres":
        database.sql("CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    database.sql(f"""
        CREATE TABLE t (id INT, s {definition}); CREATE INDEX by_s ON t (s);
        INSERT INTO t VALUES (1, 'A'), (2, 'a '), (3, 'á'), (4, 'a'), (5, 'B'), (6, NULL)
    """)
    answers = {
        "s = 'a'": [4],
        "s = 'á'": [3],
        "s = '🔥'": [],
        "s <> 'a'": [1, 2, 3, 5],
        "s < 'a'": [1, 5],
        "s > 'a'": [2, 3],
        "s IN ('a', 'b')": [4],
        "s NOT IN ('a', 'b')": [1, 2, 3, 5],
        "s LIKE 'a%'": [2, 4],
        "s LIKE '_'": [1, 3, 4, 5],
        "s NOT LIKE '_'": [2],
        "NOT (s <=> 'a')": [1, 2, 3, 5, 6],
    }
    assert agree(spark, database, "t", list(answers)) == list(answers.values())
    assert rows(database.read(spark, "t").where("s = 'a'").limit(1)) == [(4, "a")]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mysql", {}),
        ("mysql", {"sessionVariables": "sql_mode='NO_BACKSLASH_ESCAPES,ANSI,HIGH_NOT_PRECEDENCE'"}),
        ("postgres", {}),
        ("postgres", {"options": "-c standard_conforming_strings=off"}),
    ],
)
def test_special_characters_in_values_and_names(request, spark, kind, options):
    database, name = request.getfixturevalue(kind), "a\"b'c?$1"
    values = ["\\", "\\\\", "a\\", "'", "%", "_", "!", "\\%", "?", "\t\n"]
    database.write(spark.createDataFrame(list(enumerate(values)), ["id", name]), "t", **options)
    text = F.col(name)
    conditions = [text == value for value in values] + [text.startswith(value) for value in values]
    expected = [[n] for n in range(len(values))]
    expected += [[n for n, value in enumerate(values) if value.startswith(start)] for start in values]
    conditions += [text.like("\\\\%"), text.like("%\\%"), text.endswith("\\"), ~text.contains("\\")]
    expected += [[0, 1, 7], [4, 7], [0, 1, 2], [3, 4, 5, 6, 8, 9]]
    assert agree(spark, database, "t", conditions, **options) == expected


def test_floats_filter_as_they_do_here(spark, source):
    source.sql("CREATE TABLE t (id INT, f FLOAT4, d FLOAT8); INSERT INTO t VALUES (1, 0.1, 0.1), (2, 0.5, 1e300)")
    conditions = ["f = 0.1F", "f = 0.1D", "f > 0.1D", "f IN (0.1F, 0.2F)", "d = 0.1D", "d < double('NaN')"]
    assert agree(spark, source, "t", conditions) == [[1], [], [1, 2], [1], [1], [1, 2]]


# Writes


@pytest.fixture
def stock(source):
    source.sql("CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t VALUES (-1), (-2)")
    return source


@pytest.mark.parametrize("truncate", [False, True])
def test_overwriting_a_table_with_its_own_rows(spark, stock, truncate):
    frame = stock.read(spark, "t", partitionColumn="id", numPartitions=2)
    stock.write(frame.selectExpr("id * 10 AS id"), "t", "overwrite", truncate=truncate)
    assert (stock.sql("SELECT id FROM t ORDER BY id"), tables(stock)) == ([("-20",), ("-10",)], ["t"])


@pytest.mark.parametrize(("mode", "truncate"), [("append", False), ("overwrite", False), ("overwrite", True)])
def test_a_failed_write_leaves_the_table_as_it_was(spark, stock, mode, truncate):
    numbers = spark.range(0, 4000, 1, 4)
    with fails("DIVIDE_BY_ZERO"):
        stock.write(numbers.selectExpr("id + 0 * (1 DIV (id - 3999)) AS id"), "t", mode, truncate=truncate)
    if mode == "append" or truncate:
        with pytest.raises(PySparkException, match="(?i)duplicate.*as it was"):
            stock.write(numbers.selectExpr("id % 3999 AS id"), "t", mode, truncate=truncate)
    assert (stock.sql("SELECT id FROM t ORDER BY id"), tables(stock)) == ([("-2",), ("-1",)], ["t"])


def test_a_table_that_others_refer_to_is_not_replaced(spark, stock):
    stock.sql("CREATE TABLE child (id BIGINT, FOREIGN KEY (id) REFERENCES t (id)); INSERT INTO child VALUES (-1)")
    with pytest.raises(PySparkException, match="child|foreign key"):
        stock.write(spark.range(3), "t", "overwrite")
    assert (stock.sql("SELECT count(*) FROM t"), tables(stock)) == ([("2",)], ["child", "t"])


def test_a_table_without_transactions_reports_a_partial_write(spark, mysql):
    mysql.sql("CREATE TABLE t (id BIGINT PRIMARY KEY) ENGINE = MyISAM; INSERT INTO t VALUES (5)")
    with pytest.raises(PySparkException, match="partly changed"):
        mysql.write(spark.range(0, 9, 1, 1), "t", "append")


def test_appending_needs_no_right_to_create_tables(spark, stock):
    name = "clerk_" + stock.name
    user = f"{name}@'127.0.0.1'" if stock.kind == "mysql" else name
    password = "IDENTIFIED BY" if stock.kind == "mysql" else "PASSWORD"
    stock.sql(f"CREATE USER {user} {password} 'pw'; GRANT SELECT, INSERT ON t TO {user}")
    stock.write(spark.range(3), "t", "append", user=name, password="pw")
    assert stock.sql("SELECT count(*) FROM t") == [("5",)]
    with pytest.raises(PySparkException, match="(?i)duplicate.*those that finished"):
        stock.write(spark.range(3), "t", "append", user=name, password="pw")


def test_values_are_not_cut_to_fit(spark, source):
    source.sql("CREATE TABLE t (id SERIAL, s VARCHAR(3))")
    lax = {"url": source.url + "?sessionVariables=sql_mode=''"} if source.kind == "mysql" else {}
    with pytest.raises(PySparkException, match="too long"):
        source.write(spark.sql("SELECT 'abcd' AS s"), "t", "append", **lax)
    source.write(spark.sql("SELECT 'abc' AS S"), "t", "append")
    assert source.sql("SELECT id, s FROM t") == [("1", "abc")]


def test_written_extremes_come_back(spark, source):
    values = [
        "-32768S", "0.1F", "4.9E-324D", f"-{'9' * 28}.{'9' * 10}BD", "DATE '9999-12-31'", "repeat('长\\\\N', 40000)",
        "TIMESTAMP '2020-05-06 07:08:09.000001'", "TIMESTAMP_NTZ '1900-01-01 00:00:00.5'", "X''", "''",
    ]  # fmt: skip
    if source.kind == "postgresql":
        values += ["array('a,\"b\\\\', NULL, 'NULL', '')", "array(X'5c00')", "double('-inf')", "array(1.5, NULL)"]
    frame = spark.sql("SELECT " + ", ".join(f"{value} AS c{n}" for n, value in enumerate(values)))
    source.write(frame, "t")
    assert rows(source.read(spark, "t")) == rows(frame)


def test_a_write_refreshes_caches_of_the_table(spark, stock):
    stock.read(spark, "t").createOrReplaceTempView("whole")
    stock.read(spark, query="SELECT id FROM t WHERE id > -2").createOrReplaceTempView("part")
    for name in ["whole", "part"]:
        spark.sql(f"CACHE TABLE {name}")
    stock.write(spark.range(1), "t", "append", url=stock.url.replace("127.0.0.1", "localhost"))
    assert [column(spark.table(name)) for name in ["whole", "part"]] == [[-2, -1, 0], [-1, 0]]


def test_the_same_read_built_afresh_finds_the_cache(spark, stock):
    assert stock.read(spark, "t").cache().count() == 2
    stock.sql("DELETE FROM t")
    assert stock.read(spark, "t").count() == 2
    with pytest.raises(PySparkException, match="Access denied|authentication failed"):
        stock.read(spark, "t", password="wrong").count()


# Connections and options


def test_passwords_show_nowhere(spark, cluster, db, stock):
    secret, name = "Tops3cret", "spy_" + stock.name
    user = f"{name}@'127.0.0.1'" if stock.kind == "mysql" else name
    password = "IDENTIFIED BY" if stock.kind == "mysql" else "PASSWORD"
    stock.sql(f"CREATE USER {user} {password} '{secret}'; GRANT SELECT ON t TO {user}")
    shown = []
    ways = [
        f"url '{stock.url}', user '{name}', PassWord '{secret}'",
        f"url '{stock.url}?user={name}&password={secret}'",
        f"url '{stock.url.replace('//', f'//{name}:{secret}@')}'",
    ]
    for n, options in enumerate(ways):
        spark.sql(f"CREATE TABLE t{n} USING jdbc OPTIONS ({options}, dbtable 't')")
        spark.sql(f"CACHE TABLE t{n}")
        shown += [plan(spark.table(f"t{n}"), mode) for mode in ["extended", "formatted", "cost"]]
        for statement in [f"DESCRIBE EXTENDED t{n}", f"SHOW CREATE TABLE t{n}", f"SHOW TBLPROPERTIES t{n}"]:
            shown.append(str(rows(spark.sql(statement))))
        for mistake in [
            ", dbtable 'missing')",
            ", dbtable 't', lowerBound 1)",
            " dbtable 't')",
            ", dbtable 't') nonsense",
        ]:
            with pytest.raises(PySparkException) as caught:
                spark.sql(f"CREATE TEMPORARY VIEW v USING jdbc OPTIONS ({options}{mistake}")
            shown.append(str(caught.value))
    shown.append(str(rows(spark.table("system.cached_tables"))))
    shown += [path.read_text() for path in cluster.state_dir.rglob("*.log")]
    assert [text for text in shown if secret in text] == []


@pytest.mark.parametrize("kind", ["mysql", "postgresql"])
def test_servers_that_do_not_answer_are_named(spark, kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in [free_port(), silent.getsockname()[1]]:
            frame = spark.read.jdbc(f"jdbc:{kind}://127.0.0.1:{port}/d?connectTimeout=1", "t")
            with fails("FAILED_JDBC.CONNECTION") as caught:
                frame.collect()
            assert f"127.0.0.1:{port}" in str(caught.value)


def test_mysql_tls_modes(spark, mysql):
    if mysql.server.is_mariadb:
        pytest.skip("MariaDB makes no certificate authority of its own")
    cipher = "SELECT variable_value FROM performance_schema.session_status WHERE variable_name = 'Ssl_cipher'"
    trusted = {"sslMode": "VERIFY_CA", "serverSslCert": str(mysql.server.data / "ca.pem")}
    for options, encrypted in [
        ({}, True),
        ({"useSSL": False}, False),
        ({"sslMode": "REQUIRED"}, True),
        (trusted, True),
    ]:
        assert bool(one(mysql.read(spark, query=cipher, **options))) == encrypted
    for options in [{"sslMode": "VERIFY_CA"}, {**trusted, "sslMode": "VERIFY_IDENTITY"}]:
        with fails("FAILED_JDBC.CONNECTION"):
            mysql.read(spark, query=cipher, **options).collect()


def test_required_tls_is_never_skipped(spark, postgres):
    for parameter in ["sslmode=require", "ssl=true"]:
        with pytest.raises(PySparkException, match="SSL"):
            postgres.read(spark, query="SELECT 1", url=f"{postgres.url}?{parameter}").collect()


def test_the_server_gets_no_local_file(spark, mysql, tmp_path):
    (tmp_path / "private.txt").write_text("7\n")
    mysql.sql("SET GLOBAL local_infile = 1; CREATE TABLE t (n INT)")
    statement = f"LOAD DATA LOCAL INFILE '{tmp_path}/private.txt' INTO TABLE t"
    with fails("FAILED_JDBC"):
        mysql.read(spark, "t", sessionInitStatement=statement, allowLoadLocalInfile=True).collect()
    assert mysql.sql("SELECT n FROM t") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "jdbc:oracle:thin:@127.0.0.1"}, "mysql, mariadb or postgresql"),
        ({"url": "jdbc:postgresql://127.0.0.1/shop%00other"}, "name holds a NUL"),
        ({"partitionColum": "id"}, "partitionColumn"),
        ({"numPartitions": 0}, "numPartitions.*from 1"),
        ({"partitionColumn": "di"}, "`di`.*`id`"),
        ({"partitionColumn": "id", "lowerBound": "x"}, "lowerBound"),
        ({"partitionColumn": "id", "lowerBound": 2, "upperBound": 1}, "greater"),
        ({"customSchema": "id WHAT"}, "customSchema"),
        ({"dbtable": "(SELECT id, id FROM t) twice"}, "two columns named `id`"),
    ],
)
def test_bad_options_are_named(spark, postgres, options, message):
    postgres.sql("CREATE TABLE t (id INT)")
    with pytest.raises(PySparkException, match=message):
        postgres.read(spark, **{"dbtable": "t", **options}).collect()
