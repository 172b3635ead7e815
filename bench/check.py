"""Checks Hearth's answers against Spark's."""

import argparse

from bench import data, engines
from bench.race import all_agree


def check(args: argparse.Namespace) -> bool:
    dataset = data.tpch(args.scale, args.data).only(args.queries)
    with engines.start_spark(args.spark_url) as spark:
        expected = engines.session_answers(spark, dataset, cached=False)
        types = {query: spark.sql(sql).dtypes for query, sql in dataset.queries.items()}
    answers = {}
    same_types = True
    for source, cached in [("cached", True), ("from Parquet", False)]:
        answers[f"embedded {source}"] = engines.embedded_answers(dataset, cached)
        with engines.start_hearth(workers=2) as (_, session):
            answers[f"two workers {source}"] = engines.session_answers(session, dataset, cached)
            for query, sql in dataset.queries.items():
                if (ours := session.sql(sql).dtypes) != types[query]:
                    print(f"{query} has the columns {ours} instead of {types[query]}")
                    same_types = False
    return all_agree(dataset, answers, expected) and same_types
