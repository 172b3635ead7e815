-- Questions that an analyst asks of the log. `-- duckdb` starts DuckDB's spelling, where it differs.
-- :event_id, :session_id and :email stand for values that occur in the data.

-- name: one event
SELECT event_id, user_id, at_time, kind, url, amount FROM events WHERE event_id = :event_id

-- name: one user by email
SELECT u.name, e.at_time, e.kind, e.url FROM users u JOIN events e ON e.user_id = u.user_id
WHERE u.email = ':email' ORDER BY at_time

-- name: one session
SELECT at_time, kind, url, latency FROM events WHERE session_id = :session_id ORDER BY at_time

-- name: one hour
SELECT status, count(*) AS hits, avg(latency) AS latency FROM events
WHERE at_time >= '2024-06-01 12:00:00' AND at_time < '2024-06-01 13:00:00' GROUP BY status ORDER BY status

-- name: daily revenue
SELECT CAST(at_time AS DATE) AS day, count(*) AS hits, sum(amount) AS revenue, count(amount) AS paid,
    sum(CASE WHEN status >= 500 THEN 1 ELSE 0 END) AS errors
FROM events GROUP BY 1 ORDER BY day

-- name: top users
SELECT user_id, count(*) AS hits, sum(amount) AS spent, max(at_time) AS last_seen FROM events
GROUP BY user_id ORDER BY hits DESC, user_id LIMIT 20

-- name: session lengths
SELECT hits, count(*) AS sessions, avg(slowest) AS slowest
FROM (SELECT session_id, count(*) AS hits, max(latency) AS slowest FROM events GROUP BY session_id) s
GROUP BY hits ORDER BY hits

-- name: top pages
SELECT url, count(*) AS hits FROM events WHERE kind = 'click' GROUP BY url ORDER BY hits DESC, url LIMIT 20

-- name: repeat buyers
SELECT count(*) AS pairs, max(times) AS most
FROM (SELECT user_id, product_id, count(*) AS times FROM events WHERE kind IN ('cart', 'purchase', 'search')
    GROUP BY user_id, product_id HAVING count(*) > 1) p

-- name: monthly active users
SELECT month(at_time) AS month, count(DISTINCT user_id) AS users FROM events GROUP BY 1 ORDER BY month

-- name: reach by country
SELECT country, count(DISTINCT user_id) AS users, count(DISTINCT product_id) AS products, sum(amount) AS revenue
FROM events WHERE kind <> 'view' GROUP BY country ORDER BY country NULLS FIRST

-- name: revenue by plan and category
SELECT u.plan, p.category, sum(e.price * e.quantity) AS revenue, avg(p.weight) AS weight
FROM events e JOIN users u ON u.user_id = e.user_id JOIN products p ON p.product_id = e.product_id
WHERE u.age < 40 GROUP BY u.plan, p.category ORDER BY revenue DESC LIMIT 50

-- name: users who never bought
SELECT plan, count(*) AS users FROM users u
WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.user_id AND e.kind = 'purchase') GROUP BY plan ORDER BY plan

-- name: funnel
SELECT count(DISTINCT c.session_id) AS carts, count(DISTINCT p.session_id) AS purchases
FROM events c LEFT JOIN events p ON p.session_id = c.session_id AND p.kind = 'purchase' AND p.at_time > c.at_time
WHERE c.kind = 'cart'

-- name: campaign pages
SELECT kind, count(*) AS hits FROM events WHERE url LIKE '%ref=ka%' AND url NOT LIKE '%//blog.%' GROUP BY kind ORDER BY kind

-- name: review search
SELECT stars, count(*) AS reviews, avg(length(body)) AS length FROM reviews
WHERE lower(title) LIKE '%flo%' OR body LIKE '%quista%gru%' GROUP BY stars ORDER BY stars

-- name: top sites
SELECT regexp_extract(url, '^https://[a-z]+[.]([^./]+)', 1) AS site, count(*) AS hits, avg(latency) AS latency
FROM events WHERE status = 404 GROUP BY 1 ORDER BY hits DESC, site LIMIT 20

-- name: browsers
SELECT regexp_extract(agent, '(Chrome|Safari|Firefox|Edge)/[0-9]+', 1) AS browser, count(*) AS hits
FROM events WHERE agent LIKE '%Android%' AND status = 304 GROUP BY 1 ORDER BY browser

-- name: word counts
SELECT word, count(*) AS uses FROM (SELECT explode(split(body, ' ')) AS word FROM reviews WHERE stars <= 3) w
GROUP BY word ORDER BY uses DESC, word LIMIT 20
-- duckdb
SELECT word, count(*) AS uses FROM (SELECT unnest(split(body, ' ')) AS word FROM reviews WHERE stars <= 3) w
GROUP BY word ORDER BY uses DESC, word LIMIT 20

-- name: latency percentiles
SELECT kind, median(latency) AS p50, percentile(latency, 0.99) AS p99 FROM events GROUP BY kind ORDER BY kind
-- duckdb
SELECT kind, median(latency) AS p50, quantile_cont(latency, 0.99) AS p99 FROM events GROUP BY kind ORDER BY kind

-- name: latest event of each user
SELECT kind, count(*) AS users
FROM (SELECT kind, row_number() OVER (PARTITION BY user_id ORDER BY at_time DESC, event_id) AS n FROM events) e
WHERE n = 1 GROUP BY kind ORDER BY kind

-- name: pauses between clicks
SELECT count(*) AS pauses FROM (
    SELECT at_time, lag(at_time) OVER (PARTITION BY session_id ORDER BY at_time) AS previous FROM events
    WHERE kind <> 'view') e
WHERE at_time > previous + INTERVAL 10 MINUTE

-- name: running spend
SELECT country, count(*) AS purchases FROM (
    SELECT country, sum(price) OVER (PARTITION BY user_id ORDER BY at_time, event_id) AS so_far FROM events
    WHERE kind IN ('purchase', 'cart')) e
WHERE so_far > 1000 GROUP BY country ORDER BY country NULLS FIRST

-- name: top tags
SELECT tag, count(*) AS hits, avg(amount) AS amount FROM events LATERAL VIEW explode(tags) AS tag
GROUP BY tag ORDER BY hits DESC, tag LIMIT 20
-- duckdb
SELECT tag, count(*) AS hits, avg(amount) AS amount FROM (SELECT unnest(tags) AS tag, amount FROM events)
GROUP BY tag ORDER BY hits DESC, tag LIMIT 20

-- name: devices
SELECT device.os AS os, count(*) AS hits, avg(device.width) AS width FROM events
WHERE device.touch AND array_contains(tags, 'tag7') GROUP BY 1 ORDER BY os

-- name: apps in JSON
SELECT get_json_object(details, '$.app.name') AS app, count(*) AS reviews, avg(stars) AS stars FROM reviews
GROUP BY 1 ORDER BY reviews DESC, app LIMIT 20
-- duckdb
SELECT details ->> '$.app.name' AS app, count(*) AS reviews, avg(stars) AS stars FROM reviews
GROUP BY 1 ORDER BY reviews DESC, app LIMIT 20

-- name: slowest requests
SELECT event_id, at_time, url, agent, latency FROM events ORDER BY latency DESC LIMIT 100

-- name: all events by time
SELECT at_time, event_id FROM events ORDER BY at_time, event_id

-- name: users by name
SELECT name, email, joined FROM users ORDER BY name, email

-- name: export purchases
SELECT event_id, user_id, at_time, country, url, price, amount FROM events WHERE kind IN ('cart', 'purchase')

-- name: export user totals
SELECT user_id, count(*) AS hits, sum(price) AS total, min(at_time) AS first_seen FROM events GROUP BY user_id
