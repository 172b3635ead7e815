-- A tour of Hearth, on data that it makes itself:  ./run sql -f examples/tour.sql
-- The command prints each statement's time.

-- Five million sales in eight stores.
CREATE TEMPORARY VIEW sales AS
SELECT id,
       pmod(hash(id, 1), 8) + 1 AS store_id,
       date_add(DATE '2025-01-01', int(id DIV 13700)) AS sold_on,
       elt(pmod(hash(id, 2), 4) + 1, 'tea', 'coffee', 'cocoa', 'juice') AS product,
       CAST((pmod(hash(id, 3), 2000) + 100) * 0.01 AS DECIMAL(8, 2)) AS price
FROM range(5000000);

CREATE TEMPORARY VIEW stores AS
SELECT * FROM VALUES
  (1, 'Lisbon'), (2, 'Lisbon'), (3, 'Nairobi'), (4, 'Osaka'), (5, 'Osaka'), (6, 'Osaka'), (7, 'Quito'), (8, 'Tartu')
AS stores(store_id, city);

-- Uncached: the rows are computed for this query alone.
SELECT product, count(*) AS sales, sum(price) AS revenue FROM sales GROUP BY product ORDER BY product;

-- This only marks the table. The next query fills the cache, with all of its columns.
CACHE LAZY TABLE sales;
SELECT product, count(*) AS sales, sum(price) AS revenue FROM sales GROUP BY product ORDER BY product;

-- Cached: the same answer from compressed columns in the worker's memory.
SELECT product, count(*) AS sales, sum(price) AS revenue FROM sales GROUP BY product ORDER BY product;

-- The stores are far below spark.sql.autoBroadcastJoinThreshold, so they are broadcast and the sales stay put.
SELECT city, sum(price) AS revenue
FROM sales JOIN stores USING (store_id)
WHERE sold_on >= DATE '2025-12-01'
GROUP BY city ORDER BY revenue DESC;

EXPLAIN
SELECT city, sum(price) AS revenue
FROM sales JOIN stores USING (store_id)
WHERE sold_on >= DATE '2025-12-01'
GROUP BY city ORDER BY revenue DESC;

UNCACHE TABLE sales;
