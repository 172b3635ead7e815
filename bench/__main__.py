"""Races Hearth, through PySpark, against its peers on two cores. Fails if any answer differs.

tpch       TPC-H against DuckDB and Spark: warm, with all rows fetched as Arrow
check      TPC-H's answers against Spark's: cached and from Parquet, embedded and on two workers
databases  caching a MySQL and a PostgreSQL table, against their own clients and Spark
files      reading CSV and JSON, and writing them and Parquet, against DuckDB
pipe       `hearth sql` printing ten million rows into a pipe, against DuckDB's command line
tuning     the effect of each tuning setting on TPC-H
"""

import argparse
import sys
from pathlib import Path

from bench import data, databases, files, pipe, tpch, tuning

RACES = {
    "tpch": tpch.race,
    "check": tpch.check,
    "databases": databases.race,
    "files": files.race,
    "pipe": pipe.race,
    "tuning": tuning.race,
}
FORMATS = ["csv", "json", "parquet"]


def main() -> None:
    parser = argparse.ArgumentParser("./run bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("race", nargs="?", choices=RACES, default="tpch")
    add("--scale", type=float, default=1, help="TPC-H's scale factor (default: 1)")
    add("--data", type=Path, default=data.DEFAULT_FOLDER, help="where generated data is kept (default: build/data)")
    add("--runs", type=int, default=3, help="timed runs, of which the median counts (default: 3)")
    add("--queries", type=int, nargs="+", choices=range(1, 23), metavar="N", help="tpch, check: only these queries")
    engines = "".join(f"\n  {name}: {text}" for name, text in tpch.ENGINES.items())
    add(
        "--engines",
        nargs="+",
        choices=tpch.ENGINES,
        default=list(tpch.ENGINES),
        metavar="NAME",
        help="tpch: only these of" + engines,
    )
    add("--spark-url", help="a running Spark Connect server on this machine, instead of a new one")
    add("--rows", type=int, default=5_000_000, help="databases: the table's size (default: 5000000)")
    add("--jars", type=Path, nargs="+", default=[], help="databases: JDBC drivers, with which Spark races too")
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS, help="files: only these formats")
    args = parser.parse_args()
    sys.exit(0 if RACES[args.race](args) else 1)


if __name__ == "__main__":
    main()
