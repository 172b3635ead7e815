"""hearth sql on a terminal."""

import os
import pty
import re
import select
import subprocess
import termios
import unicodedata

import pytest

from tests.harness.cluster import BIN

ENDLESS = "SELECT sum(id % 7) FROM range(0, 1000000000000, 1, 20000)"
UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"


class Terminal:
    def __init__(self, state):
        self.ours, theirs = pty.openpty()
        self.resize(80)
        environment = {**os.environ, "XDG_STATE_HOME": str(state), "TERM": "xterm"}
        # As the controlling terminal, it turns Ctrl-C into a signal.
        command = ["setsid", "--ctty", BIN / "hearth", "sql"]
        self.shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        self.type("", "hearth> ")

    def resize(self, columns):
        termios.tcsetwinsize(self.ours, (24, columns))

    def type(self, keys, wanted=r"\r\nhearth> $"):
        """Returns what appears, once that matches."""
        os.write(self.ours, keys.encode())
        screen = b""
        while not re.search(wanted.encode(), screen):
            assert select.select([self.ours], [], [], 20)[0], screen
            screen += os.read(self.ours, 4096)
        return screen.decode(errors="replace")

    def table(self, query):
        return [line for line in self.type(query + ";\n").split("\r\n") if line.startswith(("+-", "| "))]


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path)
    yield opened
    opened.shell.kill()
    opened.shell.wait()
    os.close(opened.ours)


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


def test_it_edits_completes_and_remembers_all_but_passwords(terminal, tmp_path):
    terminal.type("CREATE TEMP VIEW visitors AS\n", "-> ")
    terminal.type("SELECT '张三' AS nickname;\n")
    assert "| 张三     |" in terminal.type("sel\t * FROM visi\t ORDER BY nick\t;\n")
    terminal.type("SET my.password=hunter2;\n")
    assert "42 |" in terminal.type("SELECT 6 * 7;\n")
    assert "420 |" in terminal.type(f"{UP}{LEFT}0\n")
    os.write(terminal.ours, CTRL_D.encode())
    assert terminal.shell.wait(timeout=20) == 0
    history = tmp_path / "hearth" / "history"
    assert "visitors" in history.read_text() and "hunter2" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


def test_long_work_has_a_bar_and_ctrl_c_cancels_it(terminal):
    terminal.type(f"{ENDLESS};\n", r"\r *\d+% \[[# ]+\] 1 s")
    assert re.search(r"\r +\r\[OPERATION_CANCELED", terminal.type(CTRL_C))
    terminal.type("SELECT 'unfinished',\n", "-> ")
    terminal.type(CTRL_C)
    assert "42 |" in terminal.type("SELECT 6 * 7;\n")
    os.write(terminal.ours, b"exit\n")
    assert terminal.shell.wait(timeout=20) == 0


def test_ctrl_c_right_after_the_prompt_is_never_missed(terminal):
    # On one core, the prompt wakes this process before the shell has begun to read.
    cores = os.sched_getaffinity(0)
    try:
        for process in (0, terminal.shell.pid):
            os.sched_setaffinity(process, {min(cores)})
        for _ in range(300):
            terminal.type("SELECT 'unfinished',\n", "-> ")
            assert terminal.type(CTRL_C) == "\r\nhearth> "
        os.write(terminal.ours, CTRL_D.encode())
        assert terminal.shell.wait(timeout=20) == 0
    finally:
        os.sched_setaffinity(0, cores)


def test_the_terminal_stays_as_it_was_when_messages_go_to_a_pipe(tmp_path):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    os.write(ours, b"SELECT 6 * 7;\nexit\n")
    environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path), "TERM": "xterm"}
    done = subprocess.run([BIN / "hearth", "sql"], stdin=theirs, capture_output=True, env=environment, timeout=20)
    after = termios.tcgetattr(theirs)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, after) == (0, before) and b"42" in done.stdout


def test_an_error_has_a_caret_and_the_shell_goes_on(terminal):
    assert "\r\nSELECT '名', nothing\r\n             ^\r\n" in terminal.type("SELECT '名', nothing;\n")
    assert "42 |" in terminal.type("SELECT 6 * 7;\n")


def test_a_table_fits_the_terminal_and_loses_nothing(terminal):
    query = "SELECT 1234567890123456789 AS n, repeat('张三a', 30) AS s, repeat('a word ', 20) AS t"
    for columns in (80, 55):
        terminal.resize(columns)
        lines = terminal.table(query)
        (common,) = {width(line) for line in lines}
        assert columns - 2 <= common <= columns
        n, s, t = zip(*(line.split("|")[1:-1] for line in lines[3:-1]), strict=True)
        assert n[0].strip() == "1234567890123456789"
        assert "".join(map(str.strip, s)) == "张三a" * 30 and "".join(t).split() == ["a", "word"] * 20


def test_too_many_columns_go_one_to_a_line(terminal):
    terminal.resize(40)
    screen = terminal.type("SELECT " + ", ".join(f"id + {n}00 AS c{n}" for n in range(1, 11)) + " FROM range(2);\n")
    assert "-- row 2 --\r\nc1  | 101\r\nc2  | 201\r\n" in screen and "c10 | 1001\r\n2 rows" in screen
