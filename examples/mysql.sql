-- Caching a MySQL table, on the cluster that `docker compose --profile mysql up` starts:
--   docker compose exec -T master hearth sql < examples/mysql.sql

CREATE TEMPORARY VIEW emp USING jdbc
OPTIONS (url 'jdbc:mysql://mysql/company', dbtable 'emp', user 'demo', password 'demo');

-- Each query reads MySQL.
SELECT * FROM emp ORDER BY id;

-- This reads it once more. Later queries read the workers' memory, and do not see changes to the table.
CACHE TABLE emp;
SELECT deptno, count(*) AS staff, sum(sal) AS pay FROM emp GROUP BY deptno ORDER BY deptno;
EXPLAIN SELECT * FROM emp;

UNCACHE TABLE emp;
