"""Races Hearth, through PySpark, against its peers on two cores. Fails if any answer differs.

tpch       TPC-H against DuckDB and Spark: warm, with all rows fetched as Arrow
tpcds      TPC-DS against DuckDB, cached
events     a web shop's log against DuckDB, cached: queries unlike TPC's, each operator and each family of functions
headline   those three at full size in one run, with a chart
resources  vector widths, threads, bytes moved among 2 to 8 workers, and the cache and a small query beside Spark
check      TPC-H's and TPC-DS's answers against Spark's: cached and from Parquet, embedded and on one and two workers
databases  caching a MySQL and a PostgreSQL table, against their own clients and Spark
files      reading CSV and JSON, and writing them and Parquet, against DuckDB
pipe       `hearth sql` printing ten million rows into a pipe, against DuckDB's command line
scaling    the daemons' CPU time as a statement, a plan or a folder grows
tuning     the effect of each tuning setting on TPC-H
memory     TPC-H, cached, on two workers of 512 MB: the answers and the peak memory
soak       64 sessions at once against one: throughput, errors and leaks
"""

import argparse
import sys
from pathlib import Path

from bench import check, data, databases, events, files, headline, memory, pipe, race, resources, scaling, soak, tuning

RACES = {
    "tpch": race.tpch,
    "tpcds": race.tpcds,
    "events": events.race,
    "headline": headline.run,
    "resources": resources.run,
    "check": check.check,
    "databases": databases.race,
    "files": files.race,
    "pipe": pipe.race,
    "scaling": scaling.race,
    "tuning": tuning.race,
    "memory": memory.run,
    "soak": soak.run,
}
FORMATS = ["csv", "json", "parquet"]


def main() -> None:
    parser = argparse.ArgumentParser("./run bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("race", nargs="?", choices=RACES, default="tpch")
    add("--scale", type=float, default=1, help="the scale factor (default: 1)")
    add("--data", type=Path, default=data.DEFAULT_FOLDER, help="where generated data is kept (default: build/data)")
    add("--runs", type=int, default=3, help="timed runs, of which the median counts (default: 3)")
    add("--patience", type=float, default=0.15, help="seconds after which a suite repeats no query (default: 0.15)")
    add("--queries", nargs="+", metavar="NAME", help="only these queries of a suite")
    engines = "".join(f"\n  {name}: {text}" for name, text in race.ENGINES.items())
    add("--engines", nargs="+", choices=race.ENGINES, metavar="NAME", help="race a suite on these:" + engines)
    add("--spark-url", help="a running Spark Connect server on this machine, instead of a new one")
    add("--suites", nargs="+", choices=check.SUITES, default=list(check.SUITES), help="check: only these suites")
    add("--rows", type=int, default=5_000_000, help="databases: the table's size (default: 5000000)")
    add("--jars", type=Path, nargs="+", default=[], help="databases: JDBC drivers, with which Spark races too")
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS, help="files: only these formats")
    add("--seconds", type=float, default=600, help="soak: how long the sessions run (default: 600)")
    args = parser.parse_args()
    sys.exit(0 if RACES[args.race](args) else 1)


if __name__ == "__main__":
    main()
