"""All the large suites in one run, with the table and the chart of docs/performance.md."""

import argparse

from bench import chart, data, events, race
from bench.report import print_table


def speedups(title: str, name: str, results: dict[str, race.Result]) -> chart.Speedups:
    ours, theirs = results[name], race.baseline_of(name, results)
    assert theirs is not None
    each = {query: theirs.seconds[query] / seconds for query, seconds in ours.seconds.items()}
    return chart.Speedups(title, theirs.total() / ours.total(), each)


def print_growth(small: race.Result, large: race.Result) -> None:
    def figures(result: race.Result) -> list[float]:
        return [result.total(), result.load_seconds, result.stored_bytes or 0, result.resident_bytes or 0]

    growth = [f"{more / less:.1f}" for less, more in zip(figures(small), figures(large), strict=True)]
    print_table([["", "queries", "load", "stored", "resident"], ["Growth from scale 1 to 10", *growth]])


def run(args: argparse.Namespace) -> bool:
    tpch_engines = [*race.CACHED_PEERS, "hearth-2", "duckdb-parquet", "hearth-parquet", "sail-parquet"]
    tpcds, tpcds_agrees = race.compare(data.tpcds(5, args.data), race.CACHED_PEERS, args)
    log, log_agrees = race.compare(events.dataset(1, args.data), race.CACHED_PEERS, args)
    tpch, tpch_agrees = race.compare(data.tpch(10, args.data), tpch_engines, args)
    print_growth(race.measure("hearth", data.tpch(1, args.data), args), tpch["hearth"])
    suites = [
        speedups("TPC-H 10, cached", "hearth", tpch),
        speedups("TPC-H 10, cached, two workers", "hearth-2", tpch),
        speedups("TPC-DS 5, cached", "hearth", tpcds),
        speedups("Events, cached", "hearth", log),
        speedups("TPC-H 10, from Parquet", "hearth-parquet", tpch),
    ]
    table = [["Times as fast as DuckDB", "in total", "at worst"]]
    for suite in suites:
        worst, query = min((speedup, query) for query, speedup in suite.queries.items())
        table.append([suite.title, f"{suite.total:.2f}", f"{worst:.2f} ({query})"])
    print_table(table)
    (path := args.data / "performance.svg").write_text(chart.draw(suites))
    print(f"The chart is in {path}.")
    return tpch_agrees and tpcds_agrees and log_agrees
