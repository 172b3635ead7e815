"""The first thing a user does: load a MySQL table, name it, cache it, query it, let it go."""

import pytest
from pyspark.sql import SparkSession
from support import bag, one, printed, rows, rows_served, uses_cache

EMP = """\
+---+-----+------+----+
| id|ename|deptno| sal|
+---+-----+------+----+
|  1|  Tom|    10|2500|
|  2| Andy|    11|1000|
|  3| Lily|    10|1500|
|  4| Lucy|    11| 500|
+---+-----+------+----+

"""

# A Chinese character takes two columns of the table.
USERS = """\
+---+------+----+
|uID| uName|uAge|
+---+------+----+
|  1|  张三|  23|
|  2|李小四|  31|
|  3|  Mary|NULL|
+---+------+----+

"""


@pytest.fixture
def company(mariadb_server):
    database = mariadb_server.database("company")
    database.sql("""
        CREATE TABLE emp (id INT PRIMARY KEY, ename VARCHAR(20), deptno INT, sal INT);
        INSERT INTO emp VALUES (1,'Tom',10,2500), (2,'Andy',11,1000), (3,'Lily',10,1500), (4,'Lucy',11,500);
    """)
    return database


@pytest.fixture
def emp(spark, company):
    frame = (
        spark.read.format("jdbc")
        .option("url", company.url + "?serverTimezone=UTC&characterEncoding=utf-8")
        .option("user", "root")
        .option("password", "123456")
        .option("dbtable", "emp")
        .option("driver", "com.mysql.jdbc.Driver")
        .load()
    )
    frame.registerTempTable("emp")
    return frame


def show(spark, table):
    return printed(spark.sql(f"select * from {table}").show)


def test_loading_gives_the_schema_and_reads_no_rows(company, emp):
    assert repr(emp) == "DataFrame[id: int, ename: string, deptno: int, sal: int]"
    assert printed(emp.printSchema) == (
        "root\n"
        " |-- id: integer (nullable = true)\n"
        " |-- ename: string (nullable = true)\n"
        " |-- deptno: integer (nullable = true)\n"
        " |-- sal: integer (nullable = true)\n\n"
    )
    assert rows_served(company, "emp") == 0


def test_emp_session(spark, company, emp):
    assert show(spark, "emp") == EMP
    assert rows_served(company, "emp") == 4

    spark.catalog.cacheTable("emp")  # only marks the table
    assert spark.catalog.isCached("emp")
    assert rows_served(company, "emp") == 4

    assert show(spark, "emp") == EMP  # reads MySQL and fills the cache
    assert rows_served(company, "emp") == 8

    assert show(spark, "emp") == EMP  # reads the cache
    assert rows_served(company, "emp") == 8

    spark.catalog.clearCache()
    assert not spark.catalog.isCached("emp")
    assert show(spark, "emp") == EMP
    assert rows_served(company, "emp") == 12


def test_users_session(spark, mariadb_server):
    database = mariadb_server.database("spark")
    database.sql("""
        CREATE TABLE tblUsers (uID INT PRIMARY KEY, uName VARCHAR(20), uAge INT);
        INSERT INTO tblUsers VALUES (1,'张三',23), (2,'李小四',31), (3,'Mary',NULL);
    """)
    users = (
        spark.read.format("jdbc")
        .option("url", database.url.replace("127.0.0.1", "localhost"))
        .option("dbtable", "tblUsers")
        .option("user", "root")
        .option("password", "123456")
        .load()
    )
    assert users.dtypes == [("uID", "int"), ("uName", "string"), ("uAge", "int")]
    users.registerTempTable("tblUsers")

    assert show(spark, "tblUsers") == USERS
    assert rows_served(database, "tblUsers") == 3
    spark.catalog.cacheTable("tblUsers")
    assert show(spark, "tblUsers") == USERS
    assert rows_served(database, "tblUsers") == 6
    assert show(spark, "tblUsers") == USERS
    assert rows_served(database, "tblUsers") == 6

    spark.catalog.cacheTable("tblUsers")  # a second request changes nothing
    assert show(spark, "tblUsers") == USERS
    assert rows_served(database, "tblUsers") == 6

    spark.catalog.clearCache()
    assert show(spark, "tblUsers") == USERS
    assert rows_served(database, "tblUsers") == 9


def test_an_uncached_view_follows_the_database(spark, company, emp):
    assert one(spark.sql("select sum(sal) from emp")) == 5500
    company.sql("UPDATE emp SET sal = 600 WHERE id = 4")
    assert one(spark.sql("select sum(sal) from emp")) == 5600


def test_the_snapshot_is_taken_by_the_first_query_after_cache_table(spark, company, emp):
    spark.catalog.cacheTable("emp")
    company.sql("UPDATE emp SET sal = 2600 WHERE id = 1")
    assert one(spark.sql("select sal from emp where id = 1")) == 2600
    company.sql("UPDATE emp SET sal = 0")
    # All rows and columns were kept, though the query that filled the cache wanted one value.
    assert bag(spark.sql("select ename, sal from emp")) == [
        ("Andy", 1000),
        ("Lily", 1500),
        ("Lucy", 500),
        ("Tom", 2600),
    ]


def test_cached_queries_outlive_the_mysql_table(spark, company, emp):
    spark.catalog.cacheTable("emp")
    assert emp.count() == 4
    company.sql("DROP TABLE emp")
    assert show(spark, "emp") == EMP
    report = spark.sql("select deptno, count(*), avg(sal), max(ename) from emp group by deptno order by deptno")
    assert rows(report) == [(10, 2, 2000.0, "Tom"), (11, 2, 750.0, "Lucy")]


def test_one_uncache_table_undoes_caching_twice(spark, company, emp):
    spark.catalog.cacheTable("emp")
    spark.catalog.cacheTable("emp")
    assert one(spark.sql("select count(*) from emp")) == 4
    company.sql("INSERT INTO emp VALUES (5,'Noor',12,900)")
    assert one(spark.sql("select count(*) from emp")) == 4
    spark.catalog.uncacheTable("emp")
    assert not spark.catalog.isCached("emp")
    assert one(spark.sql("select count(*) from emp")) == 5


def test_dataframe_cache_serves_the_registered_table(spark, company, emp):
    emp.cache()
    assert spark.catalog.isCached("emp")
    assert uses_cache(spark.sql("select ename from EMP where sal > 900"))
    assert show(spark, "emp") == EMP
    assert bag(emp.where("deptno = 11").select("ename")) == [("Andy",), ("Lucy",)]
    assert rows_served(company, "emp") == 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_builder_with_app_name_partitions_and_hive_support(connect):
    builder = SparkSession.builder.appName("SparkSQLDemo4").config("spark.sql.shuffle.partitions", 400)
    spark = connect(builder.enableHiveSupport())
    assert spark.conf.get("spark.sql.shuffle.partitions") == "400"
    assert bag(spark.sql("select id % 2, count(*) from range(9) group by 1")) == [(0, 5), (1, 4)]
