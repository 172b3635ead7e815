-- One operator at a time.

-- name: scan
SELECT max(event_id), max(at_time), sum(quantity), sum(price), sum(amount), sum(latency) FROM events

-- name: scan of text
SELECT max(url), min(agent), max(country) FROM events

-- name: filter
SELECT count(*), sum(amount) FROM events WHERE (latency > 100 OR status IN (404, 500)) AND country IS NOT NULL AND quantity < 5

-- name: group, few
SELECT kind, status, count(*), sum(price), avg(latency), max(at_time) FROM events GROUP BY kind, status

-- name: group, many
SELECT count(*), max(total) FROM (SELECT session_id, sum(quantity) AS total FROM events GROUP BY session_id) s

-- name: group by text
SELECT count(*), max(n) FROM (SELECT title, count(*) AS n FROM reviews GROUP BY title) t

-- name: rollup
SELECT country, kind, count(*), sum(amount) FROM events GROUP BY ROLLUP (country, kind)

-- name: distinct
SELECT count(*) FROM (SELECT DISTINCT user_id, kind FROM events) d

-- name: inner join
SELECT count(*), sum(u.age), max(u.joined) FROM events e JOIN users u ON u.user_id = e.user_id

-- name: left join
SELECT count(*), count(p.category), sum(p.weight) FROM events e LEFT JOIN products p ON p.product_id = e.product_id

-- name: full join
SELECT count(*), count(u.user_id), count(r.review_id) FROM users u FULL JOIN reviews r ON r.user_id = u.user_id

-- name: semi join
SELECT count(*) FROM events WHERE user_id IN (SELECT user_id FROM reviews WHERE stars = 1)

-- name: join on text
SELECT count(*), max(b.joined) FROM users a JOIN users b ON a.email = b.email WHERE a.plan = 'free'

-- name: range join
SELECT b.low, count(*) FROM reviews r JOIN (SELECT id * 20 AS low, id * 20 + 20 AS high FROM range(50) t(id)) b
ON r.score >= b.low AND r.score < b.high GROUP BY b.low

-- name: set operations
SELECT count(*) FROM (
    (SELECT user_id FROM events WHERE kind = 'cart' UNION SELECT user_id FROM reviews)
    EXCEPT SELECT user_id FROM events WHERE kind = 'refund') u

-- name: top-N
SELECT user_id, amount, event_id FROM events ORDER BY amount DESC NULLS LAST, event_id LIMIT 1000

-- name: sort of numbers
SELECT latency FROM events WHERE kind <> 'view' ORDER BY latency

-- name: sort of text
SELECT url FROM events WHERE kind = 'click' ORDER BY url

-- name: window, ranks
SELECT sum(r), max(d) FROM (
    SELECT rank() OVER w AS r, dense_rank() OVER w AS d FROM events WHERE kind = 'click'
    WINDOW w AS (PARTITION BY country ORDER BY price)) e

-- name: window, sliding
SELECT sum(mean), sum(peak) FROM (
    SELECT avg(score) OVER w AS mean, max(score) OVER w AS peak FROM reviews
    WINDOW w AS (ORDER BY written, review_id ROWS BETWEEN 99 PRECEDING AND CURRENT ROW)) r

-- name: window, whole partition
SELECT count(*) FROM (
    SELECT latency, avg(latency) OVER (PARTITION BY product_id) AS usual FROM events WHERE kind <> 'view') e
WHERE latency > 2 * usual

-- name: explode
SELECT count(*), sum(vote * stars) FROM (SELECT stars, explode(votes) AS vote FROM reviews) v
-- duckdb
SELECT count(*), sum(vote * stars) FROM (SELECT stars, unnest(votes) AS vote FROM reviews) v

-- name: fetch
SELECT review_id, stars, written, score, title, votes FROM reviews
