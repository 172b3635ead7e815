"""Caching a database's table, against the database's own client and against Spark."""

import argparse
import statistics
import subprocess
from decimal import Decimal

from pyspark.sql import SparkSession

from bench import engines
from bench.report import print_table
from tests.harness.databases import Database, MySql, Postgres, clean_environment

TABLE = """
    CREATE TABLE sales (
        id BIGINT PRIMARY KEY, customer INT, amount DECIMAL(12,2), weight DOUBLE PRECISION, sold DATE,
        status VARCHAR(10), note VARCHAR(60)
    );
    CREATE TABLE thousand (n BIGINT);
    INSERT INTO thousand VALUES {thousand};
    INSERT INTO sales
    SELECT i, i * 7919 % 100000, i % 100000 * 0.01, i / 7.0, {day}, concat('status ', i % 5), md5(concat(i, ''))
    FROM (SELECT (a.n * 1000 + b.n) * 1000 + c.n AS i FROM thousand a, thousand b, thousand c WHERE a.n <= {millions}) t
    WHERE i < {rows} ORDER BY i;
"""
CHECK = "SELECT count(*), sum(customer), sum(amount), count(DISTINCT sold), sum(length(note)) FROM sales"


def fill(database: Database, rows: int) -> None:
    mysql = database.kind == "mysql"
    day = "DATE '2020-01-01' + " + ("INTERVAL (i % 1500) DAY" if mysql else "(i % 1500)::int")
    thousand = ", ".join(f"({n})" for n in range(1000))
    text = TABLE.format(thousand=thousand, day=day, millions=(rows - 1) // 1_000_000, rows=rows)
    # MySQL has no md5 without a component.
    database.sql(
        text.replace("md5(concat(i, ''))", "left(sha2(i, 256), 32)") if mysql else text + "VACUUM ANALYZE sales"
    )


def client_seconds(database: Database, runs: int) -> float:
    command = database.server.client_command(database.name)

    def read() -> None:
        subprocess.run(
            command, input=b"SELECT * FROM sales", stdout=subprocess.DEVNULL, env=clean_environment(), check=True
        )

    return engines.median_seconds(read, runs)


def cache_seconds(session: SparkSession, database: Database, runs: int) -> float:
    database.read(session, "sales").createOrReplaceTempView("sales")
    times = []
    for _ in range(runs):
        session.catalog.clearCache()
        times.append(engines.seconds(lambda: session.sql("CACHE TABLE sales")))
    if tuple(session.sql(CHECK).collect()[0]) != tuple(map(Decimal, database.sql(CHECK)[0])):
        raise RuntimeError(f"The cached table differs from the one in {database.kind}.")
    return statistics.median(times)


def race(args: argparse.Namespace) -> bool:
    with_spark = args.jars or args.spark_url
    table = [["seconds", "its client", "Hearth", "ratio", *(["Spark", "ratio"] if with_spark else [])]]
    for server in [MySql("--innodb-buffer-pool-size=1G"), Postgres("-c", "shared_buffers=1GB")]:
        with server:
            database = server.database()
            fill(database, args.rows)
            client = client_seconds(database, args.runs)
            with engines.start_hearth() as (_, session):
                ours = cache_seconds(session, database, args.runs)
            table.append([server.kind, f"{client:.2f}", f"{ours:.2f}", f"{ours / client:.2f}"])
            if with_spark:
                with engines.start_spark(args.spark_url, args.jars) as session:
                    theirs = cache_seconds(session, database, args.runs)
                table[-1] += [f"{theirs:.2f}", f"{ours / theirs:.2f}"]
    print(
        f"Caching {args.rows:,} rows. The client prints them to /dev/null. Ratios are Hearth's time to the other's.\n"
    )
    print_table(table)
    return True
