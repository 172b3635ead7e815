"""hearth sql: where statements come from, and how results and errors look."""

import csv
import io
import json
import os
import re
import signal
import socket
import subprocess
import zlib
from pathlib import Path

import pytest

from tests.harness.cluster import BIN, hearth
from tests.harness.pipes import drain
from tests.harness.sanitizers import SANITIZED

ENDLESS = "SELECT sum(id % 7) FROM range(1000000000000)"


def as_csv(*args, **options):
    return hearth("sql", "--format", "csv", *args, **options).stdout


def one_line_failure(*args):
    done = hearth(*args, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def start(*args):
    return subprocess.Popen([BIN / "hearth", *args], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_table_lines_up_and_the_time_goes_to_stderr():
    done = hearth("sql", "-e", "SELECT * FROM VALUES (7, '张三'), (NULL, 'Mary Ann') AS t(n, `名`)")
    assert done.stdout.splitlines() == [
        "+------+----------+",
        "|    n | 名       |",
        "+------+----------+",
        "|    7 | 张三     |",
        "| NULL | Mary Ann |",
        "+------+----------+",
    ]
    assert done.stderr.startswith("2 rows in ") and done.stderr.endswith("s\n")


def test_control_characters_never_reach_a_table_or_an_error():
    text = r"concat(char(27), '[2J\n\u009b\u202e')"
    assert r"| \x1b[2J\n\u009b\u202e |" in hearth("sql", "-e", f"SELECT {text} AS s").stdout
    error = hearth("sql", "-e", f"SELECT raise_error({text})", check=False).stderr
    assert r"\x1b[2J" in error and "\x1b" not in error


def test_csv_and_json_keep_every_value():
    query = r"""SELECT 'a,"b"\nc' AS `x,y`, '' AS empty, NULL AS none, 1.50 AS d, array(1, 2) AS a"""
    text = as_csv("-e", query)
    assert list(csv.reader(io.StringIO(text))) == [
        ["x,y", "empty", "none", "d", "a"],
        ['a,"b"\nc', "", "", "1.50", "[1, 2]"],
    ]
    assert ',"",,' in text
    row = json.loads(hearth("sql", "--format", "json", "-e", query).stdout)
    assert row == {"x,y": 'a,"b"\nc', "empty": "", "none": None, "d": 1.5, "a": [1, 2]}
    assert as_csv("-e", "SELECT id FROM range(0)") == "id\n"


def test_statements_come_from_a_flag_a_file_or_the_input(tmp_path):
    script = "-- a; comment\nCREATE TEMP VIEW v AS SELECT ';' AS s;\nSELECT s FROM v;; SELECT 2 AS n"
    (tmp_path / "q.sql").write_text("\ufeff" + script)
    assert as_csv("-e", script) == as_csv("-f", tmp_path / "q.sql") == as_csv(input=script) == "s\n;\nn\n2\n"


def test_an_error_has_a_class_and_a_caret_and_stops_the_script():
    done = hearth(
        "sql", "--format", "csv", input="SELECT 1 AS n;\nSELECT id,\n '名', idd FROM range(1);\nSELECT 3", check=False
    )
    assert (done.returncode, done.stdout) == (1, "n\n1\n")
    assert "[UNRESOLVED_COLUMN" in done.stderr and "`id`" in done.stderr and "begins on line 2" in done.stderr
    assert "\n '名', idd FROM range(1)\n       ^\n" in done.stderr


def test_a_statement_with_a_password_is_not_repeated():
    done = hearth("sql", "-e", "CREATE TEMP VIEW v USING jdbc OPTIONS (password 'hunter2') oops", check=False)
    assert "PARSE_SYNTAX_ERROR" in done.stderr and "hunter2" not in done.stderr


def test_tables_take_their_format_from_the_extension(tmp_path):
    (tmp_path / "it's.csv").write_text("n,s\n1,a\n2,b\n")
    (tmp_path / "b.tsv").write_text("n\tt\n2\tx,y\n")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "part.jsonl").write_text('{"n": 2, "u": true}\n')
    tables = ["--table", "a=it's.csv", "--table", "my b=b.tsv", "--table", "c=folder"]
    query = "SELECT n + 1 AS m, s, t, u FROM a JOIN `my b` USING (n) JOIN c USING (n)"
    assert as_csv(*tables, "-e", query, cwd=tmp_path) == 'm,s,t,u\n3,b,"x,y",true\n'


def test_flags_override_the_properties_file(tmp_path):
    (tmp_path / "defaults.conf").write_text("spark.sql.session.timeZone Asia/Tokyo\nmy.key file\n")
    flags = ["--properties-file", tmp_path / "defaults.conf", "--conf", "my.key=a=b"]
    assert (
        as_csv(*flags, "-e", "SELECT timestamp_seconds(0) AS t, '${my.key}' AS k") == "t,k\n1970-01-01 09:00:00,a=b\n"
    )
    assert "spark.sql.shuffle.partitions" in hearth("sql", "--conf", "spark.sql.shuffle.partitons=4", "-e", "").stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["-f", "no-such.sql"], "no-such.sql"),
        (["--table", "t=no-such.csv"], "no-such.csv"),
        (["--table", "t=no-such"], "no-such"),
        (["--table", "t"], "NAME=PATH"),
        (["--properties-file", "no-such.conf"], "no-such.conf"),
        (["--conf", "spark.sql.shuffle.partitions=0"], "spark.sql.shuffle.partitions"),
        (["--remote", "localhost:1"], "sc://"),
    ],
)
def test_a_bad_flag_is_named_in_one_line(flags, named):
    assert named in one_line_failure("sql", *flags)


def test_a_misused_flag_exits_with_2():
    for flags in (["--format", "xml"], ["--memory", "lots"], ["--nonsense"]):
        assert hearth("sql", *flags, check=False).returncode == 2


def test_an_unreachable_master_is_named_without_the_token():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        line = one_line_failure("sql", "--remote", f"sc://{address}/;token=hunter2", "-e", "SELECT 1")
    assert address in line and "hunter2" not in line


def test_a_remote_master_needs_its_token(cluster):
    query = ["--conf", "my.key=7", "-e", "SELECT count(*) + ${my.key} AS n FROM range(10)"]
    assert as_csv("--remote", cluster.url, *query) == "n\n17\n"
    assert as_csv(*query, env={**os.environ, "SPARK_REMOTE": cluster.url}) == "n\n17\n"
    assert "refused the token" in one_line_failure("sql", "--remote", cluster.url + "0", *query)


def test_a_state_folder_keeps_tables(tmp_path):
    hearth("sql", "--state-dir", tmp_path, "-e", "CREATE TABLE t USING parquet AS SELECT 5 AS n")
    assert as_csv("--state-dir", tmp_path, "-e", "SELECT n FROM t") == "n\n5\n"


def test_the_embedded_cluster_opens_no_port_and_stops_on_a_signal():
    with start("sql", "-e", f"SELECT 1; {ENDLESS}") as process:
        process.stderr.readline()
        files = {os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        sockets = {f"socket:[{line.split()[9]}]" for line in tables.splitlines()}
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130 and not files & sockets


def test_a_closed_pipe_ends_the_query_quietly():
    with start("sql", "--format", "csv", "-e", "SELECT id FROM range(3000000)") as process:
        assert process.stdout.readline() == "id\n"
        process.stdout.close()
        assert (process.wait(timeout=20), process.stderr.read()) == (141, "")


def test_ten_million_rows_go_through_a_pipe_in_flat_memory():
    query = "SELECT id, concat('customer-', id) AS name FROM range(10000000, {})"
    command = [str(BIN / "hearth"), "sql", "--cores", "2", "--format", "csv", "-e"]
    few, many = (drain([*command, query.format(10_000_000 + rows)]) for rows in (3_000_000, 10_000_000))
    assert many.output_bytes == len("id,name\n") + 10_000_000 * len("10000000,customer-10000000\n")
    assert SANITIZED or many.peak_bytes < few.peak_bytes + (many.output_bytes - few.output_bytes) / 4


def test_rows_that_waited_on_disk_keep_their_order():
    query = "SELECT id, concat(repeat('x', 500), id) AS s FROM range(0, 400000, 1, 7) WHERE id % 4 > 0"
    rows = "".join(f"{n},{'x' * 500}{n}\n" for n in range(400000) if n % 4)
    printed = drain([str(BIN / "hearth"), "sql", "--format", "csv", "-e", query])
    assert printed.checksum == zlib.crc32(f"id,s\n{rows}".encode())


def test_a_parameter_is_a_string_and_never_sql():
    assert as_csv("--param", "s=' OR 1=1", "--param", "n=2", "-e", "SELECT :s AS s, :n + 1 AS n") == "s,n\n' OR 1=1,3\n"


def test_help_has_examples_and_the_version_is_printed():
    for command in ("", "sql", "submit", "jobs", "cancel", "cluster"):
        assert f"hearth {command}" in hearth(*command.split(), "--help").stdout.split("Examples:")[1]
    assert re.fullmatch(r"hearth \d+\.\d+\.\d+\n", hearth("--version").stdout)
