"""Write TPC-H or TPC-DS tables as Parquet, with the benchmark's queries in OUT/queries.

It runs in environments/generate.yml: conda-forge's DuckDB 1.0 has both generators built in, and later ones do not.
"""

import argparse
import pathlib
import tempfile

import duckdb

GENERATORS = {"tpch": "dbgen", "tpcds": "dsdgen"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=GENERATORS)
    parser.add_argument("scale", type=float)
    parser.add_argument("out", type=pathlib.Path)
    args = parser.parse_args()

    (args.out / "queries").mkdir(parents=True, exist_ok=True)
    # On disk, as TPC-H at scale 10 would take over 16 GB in memory.
    with tempfile.TemporaryDirectory(dir=args.out) as folder, duckdb.connect(f"{folder}/tables.db") as db:
        db.sql("set memory_limit = '4GB'")
        db.sql(f"call {GENERATORS[args.benchmark]}(sf={args.scale})")
        for (table,) in db.sql("show tables").fetchall():
            db.table(table).write_parquet(str(args.out / f"{table}.parquet"))
        for number, sql in db.sql(f"from {args.benchmark}_queries()").fetchall():
            (args.out / "queries" / f"q{number:02}.sql").write_text(sql)


if __name__ == "__main__":
    main()
