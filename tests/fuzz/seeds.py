"""Where each fuzzer starts. Its .cc file says how it reads an input."""

import re
import struct
from pathlib import Path

import pyarrow as pa

from tests.harness.sql_runner import Script

SQL_TESTS = sorted((Path(__file__).parents[1] / "sql").glob("*/*.test"))
FUNCTIONS = Path(__file__).parents[2] / "docs" / "functions.md"
ODD_NUMBERS = ["0", "-1", "2147483647", "-2147483648", "9223372036854775807", "-9223372036854775808", "double('nan')"]
ODD_TEXTS = ["''", "'é\\\\'", "string(x'f0')"]
INTEGER, REAL, TEXT, LIST, STRUCT = range(5)
FLAT, CONSTANT, DICTIONARY = range(3)


def _sql() -> list[str]:
    statements = {record.sql for path in SQL_TESTS for record in Script(path).records}
    return [
        *sorted(statements),
        "a INT, b MAP<STRING, ARRAY<DECIMAL(9, 2)>>",
        "`a``b`.c",
        "f(x -> x + 1) AS y",
        "a; b;",
    ]


def _expressions() -> list[str]:
    """The functions' examples, and each again with one literal at an extreme."""
    seeds = []
    for cell in re.findall(r"^\| `.* \| `(.*)` \| `.*` \|$", FUNCTIONS.read_text(), re.MULTILINE):
        example = cell.replace("\\|", "|")
        seeds.append(example)
        for literal in re.finditer(r"'[^']*'|-?\b\d[\d.]*", example):
            others = ODD_TEXTS if literal[0].startswith("'") else ODD_NUMBERS
            seeds += [example[: literal.start()] + other + example[literal.end() :] for other in others]
    return seeds


def _column(
    size: int, storage: int, layout: int = FLAT, width: int = 0, nulls: bytes = b"", children: int = 0
) -> bytes:
    return struct.pack("<QBBBBI", size, storage, layout, width, bool(nulls), children) + nulls


def _batches() -> list[bytes]:
    numbers = _column(3, INTEGER, width=1) + b"\1\0\2"
    text = _column(3, TEXT, nulls=b"\0\1\0") + numbers + b"abc"
    columns = [
        numbers,
        text,
        _column(3, REAL, width=8) + struct.pack("<3d", 1.5, -0.0, float("nan")),
        _column(3, INTEGER, CONSTANT, width=2) + _column(1, INTEGER, width=2) + b"\7\1",
        _column(3, TEXT, DICTIONARY) + text + numbers,
        _column(3, LIST, children=1) + numbers + text,
        _column(3, STRUCT, children=2) + numbers + text,
    ]
    shapes = [range(200), [7] * 90 + [9] * 90, [i % 3 << 50 for i in range(99)], [i * i * 1001 for i in range(99)]]
    lines = [b"\n".join(b"%d" % value for value in shape) for shape in shapes]
    return [
        *(b"\n" + struct.pack("<QQ", 3, 1) + column for column in columns),
        *(b"%d\n%s" % (kind, values) for kind in range(4) for values in lines),
    ]


def _snappy() -> list[bytes]:
    texts = [b"", b"ab" * 300, bytes(range(256)) * 6, b"".join(struct.pack("<q", i * 3) for i in range(600))]
    return [pa.compress(text, "snappy", asbytes=True) for text in texts]


CSV_ROWS = '1,"x, ""y""",2.50,1e3,2020-02-29,2020-01-31 12:00:00.25,true,\r\n-7,"a\\"\nb",,NaN,,2020-01-31T01:02Z,,\n'
JSON_ROWS = (
    '{"a": 1, "b": "x\\u00e9\\ud83d\\ude00\\n", "c": [2.50, null], "d": {"k": -1e3}}\n'
    '[{"e": {"a": "2020-01-31T12:00:00Z", "b": "YWI="}}, {"a": 123456789012345678901234567890}]\n'
)

SEEDS: dict[str, list[str] | list[bytes]] = {
    "batch": _batches(),
    "csv": [
        "typed\n\n" + CSV_ROWS,
        "header=true\ninferschema=true\n\na,b,c,d,e,f,g,a\n" + CSV_ROWS,
        "typed\nheader=true\nenforceschema=false\nmode=DROPMALFORMED\n\nb,a\n" + CSV_ROWS,
        "multiline=false\nmode=PERMISSIVE\nskiprows=1\nnullvalue=NaN\nemptyvalue=-\n\n" + CSV_ROWS,
        "sep=||\nquote='\nescape='\ncomment=#\nlinesep=;\n\n#note;1||'a''b';2||c",
        "sep=;;;;;;;;;;;;;;;;;;;;;;;;\nlinesep=;\nheader=true\n\na;b",
        'ignoreleadingwhitespace=true\nignoretrailingwhitespace=true\nencoding=ISO-8859-1\n\n a , "é" \n',
        "inferschema=true\ndateformat=d/M/yy\ntimestampformat=d MMM yyyy h:mm a\n\n1/2/03,4 May 2006 7:08 PM\n",
    ],
    "date_pattern": [
        "yyyy-MM-dd'T'HH:mm:ss[.SSSSSS][XXX]\n2020-02-29T23:59:59.5+01:30",
        "yyyyMMddHHmmssSSS\n20200229235959123",
        "d MMMM yy G, h:mm a VV\n1 March 99 AD, 1:05 PM Europe/Paris",
        "EEEE QQQ D F LLL k K z O x Z ''\n2020-01-31 12:00:00.25 GMT-8",
        "DDD yyyy z ZZZZ\n060 2020 PST GMT+08:00",
        "\nINTERVAL -'1 02:03:04.5' DAY TO SECOND",
        "\n1 year 2 months -3 days 4.5 seconds",
        "\n+10-11",
    ],
    "expression": _expressions(),
    "jdbc_url": [
        "jdbc:mysql://ann:p%40ss@localhost:3306/shop?useSSL=false&serverTimezone=UTC&tinyInt1isBit=false\nid BIGINT",
        "jdbc:mariadb://localhost/shop?zeroDateTimeBehavior=ROUND&connectTimeout=5\n`a b` VARCHAR(9), c DEC(9, 2)",
        "jdbc:postgresql://[::1]:5432/my%20shop?ssl&sslmode=verify-full&options=-c%20a=b&numPartitions=3\n",
        "jdbc:postgresql://localhost/shop%00other\n",
    ],
    "json": [
        "\n" + JSON_ROWS,
        "typed\n\n" + JSON_ROWS,
        "infertimestamp=true\nprefersdecimal=true\nmode=DROPMALFORMED\n\n" + JSON_ROWS + '{"a": [',
        "multiline=true\nprimitivesasstring=true\n\n" + JSON_ROWS,
        "allowcomments=true\nallowunquotedfieldnames=true\nallownumericleadingzeros=true\nlinesep=;\n\n"
        "{a: 007, /* c */ 'b': -Infinity};{} // d",
        'allowbackslashescapinganycharacter=true\nallowunquotedcontrolchars=true\n\n{"b": "\\q\t"}',
    ],
    "snappy": _snappy(),
    "sql": _sql(),
}


def write_seeds(fuzzer: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"seed-{index}" for index in range(len(SEEDS[fuzzer]))]
    for path, seed in zip(paths, SEEDS[fuzzer], strict=True):
        path.write_bytes(seed.encode() if isinstance(seed, str) else seed)
    return paths
