"""S3, against MinIO on loopback."""

import pytest
from pyspark.errors import PySparkException
from support import bag, column, fails, plan

from tests.harness.object_store import SECRET, USER, minio


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
def s3(spark, endpoint):
    for key, value in {"endpoint": endpoint, "access.key": USER, "secret.key": SECRET}.items():
        spark.conf.set(f"spark.hadoop.fs.s3a.{key}", value)
    return spark


@pytest.mark.parametrize("kind", ["parquet", "orc", "json"])
def test_save_modes_and_partitions(s3, kind):
    path = f"s3a://lake/{kind}"

    def save(start, end, mode, how="static"):
        writer = s3.range(start, end).selectExpr("id", "id % 2 AS p").write.partitionBy("p")
        writer.option("partitionOverwriteMode", how).save(path, kind, mode)
        return column(s3.read.load(path, kind))

    assert save(0, 2, "error") == [0, 1]
    with fails("PATH_ALREADY_EXISTS"):
        save(0, 2, "error")
    assert save(2, 3, "append") == [0, 1, 2]
    assert save(4, 5, "overwrite", "dynamic") == [1, 4]
    assert save(7, 8, "overwrite") == [7]
    assert bag(s3.read.load(f"s3://lake/{kind}/p=*/*.{kind}", kind)) == [(7,)]


def test_a_failed_overwrite_keeps_the_objects(s3):
    s3.range(3).write.csv("s3://lake/kept")
    with pytest.raises(PySparkException, match="DIVIDE_BY_ZERO"):
        s3.range(0, 50_000, 1, 4).selectExpr("1 DIV (id - 49999)").write.csv("s3://lake/kept", mode="overwrite")
    frame = s3.read.csv("s3://lake/kept", "id int")
    assert column(frame) == [0, 1, 2]
    assert SECRET not in plan(frame, "extended")


def test_errors_name_the_object_and_not_the_key(s3):
    with fails("PATH_NOT_FOUND"):
        s3.read.parquet("s3://lake/absent").collect()
    s3.conf.set("spark.hadoop.fs.s3a.secret.key", "a-wrong-secret")
    with pytest.raises(PySparkException, match="lake") as caught:
        s3.read.parquet("s3://lake/absent").collect()
    assert "a-wrong-secret" not in str(caught.value)
