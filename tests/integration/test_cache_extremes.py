"""Values that make other engines' caches lose rows or run out of memory."""

import base64
import random
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import one, rows

from tests.harness.sanitizers import SANITIZED

MEGABYTE = 1 << 20


def test_huge_strings_are_cached_within_the_memory_budget(start_cluster, connect, tmp_path):
    rng, path, checksum = random.Random(4), tmp_path / "strings.parquet", 0
    schema = pa.schema({"id": pa.int64(), "s": pa.string()})
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False, write_statistics=False) as writer:
        for first in range(0, 1000, 10):
            texts = [base64.b64encode(rng.randbytes(MEGABYTE * 3 // 4)) for _ in range(10)]
            checksum += sum(map(zlib.crc32, texts))
            writer.write_table(pa.table({"id": range(first, first + 10), "s": texts}, schema))

    cluster = start_cluster(workers=1, cores=2, memory="256m")
    spark = connect(url=cluster.url)
    spark.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", 10000)
    spark.read.parquet(str(path)).createOrReplaceTempView("strings")
    try:
        spark.sql("CACHE TABLE strings")
    finally:
        path.unlink()
    summary = spark.sql("SELECT count(*), sum(octet_length(s)), sum(crc32(s)) FROM strings")
    assert rows(summary) == [(1000, 1000 * MEGABYTE, checksum)]
    assert SANITIZED or cluster.worker_memory("VmHWM") < 512 * MEGABYTE


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("batch_size", [1, 2, 10000])
def test_batch_skipping_keeps_nan(spark, compressed, batch_size):
    spark.conf.set("spark.sql.inMemoryColumnarStorage.compressed", compressed)
    spark.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", batch_size)
    spark.sql("CACHE TABLE t AS SELECT x, float(x) AS y FROM VALUES (1.0D), (double('NaN')), (NULL) AS v(x)")
    for name in "xy":
        for test in ["= 'NaN'", "> 1e308", "IN (2, double('NaN'))", "<> 1", "< double('NaN')", "IS NULL"]:
            assert one(spark.sql(f"SELECT count(*) FROM t WHERE {name} {test}")) == 1, test
