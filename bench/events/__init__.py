"""A suite unlike TPC-H and TPC-DS: a web shop's log, with ten million events at scale 1."""

import argparse
import re
import shutil
from pathlib import Path

from bench import engines
from bench import race as runner
from bench.data import Dataset

HERE = Path(__file__).parent
TABLES = ["events", "products", "reviews", "users"]
# A query is named by its file's prefix and its `-- name:` line.
PREFIXES = {"queries.sql": "", "operators.sql": "operator: ", "functions.sql": "functions: "}


def generate(rows: int, folder: Path) -> None:
    partial = folder.with_name(folder.name + "-partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    with engines.open_duckdb() as connection:
        connection.execute("SET VARIABLE rows = ?", [rows])
        connection.execute((HERE / "tables.sql").read_text())
        for table in TABLES:
            connection.table(table).write_parquet(str(partial / f"{table}.parquet"))
    partial.rename(folder)


def values_to_look_up(tables: dict[str, Path]) -> dict[str, object]:
    with engines.open_duckdb() as connection:
        events, users = (connection.read_parquet(str(tables[name])) for name in ("events", "users"))
        event_id, session_id = events.select("event_id, session_id").limit(1, len(events) // 2).fetchall()[0]
        (email,) = users.select("email").limit(1, len(users) // 100).fetchall()[0]
    return {"event_id": event_id, "session_id": session_id, "email": email}


def dataset(scale: float, data: Path) -> Dataset:
    folder = data.resolve() / f"events-{scale:g}"
    if not folder.exists():
        generate(round(scale * 10_000_000), folder)
    suite = Dataset({table: folder / f"{table}.parquet" for table in TABLES}, {})
    values = values_to_look_up(suite.tables)
    for file, prefix in PREFIXES.items():
        text = re.sub(f":({'|'.join(values)})", lambda match: str(values[match[1]]), (HERE / file).read_text())
        for entry in text.split("\n-- name: ")[1:]:
            name, _, spellings = entry.partition("\n")
            sql, _, for_duckdb = spellings.strip().partition("\n-- duckdb\n")
            suite.queries[prefix + name] = sql
            if for_duckdb:
                suite.duckdb_spellings[prefix + name] = for_duckdb
    return suite


def race(args: argparse.Namespace) -> bool:
    return runner.race(dataset(args.scale, args.data), args)
