-- One family of functions at a time. Aggregates use every result, so that no engine can skip the work.

-- name: arithmetic
SELECT sum(quantity * status + 7), sum(latency * amount - latency / quantity), sum(abs(user_id % 1000)) FROM events

-- name: decimals
SELECT sum(price * quantity * 1.19), avg(price - 0.5), sum(round(price * 0.85, 1)) FROM events

-- name: mathematics
SELECT sum(sqrt(latency)), sum(ln(latency)), sum(power(latency, 0.3)), sum(sin(latency)), sum(exp(-amount)) FROM events

-- name: rounding
SELECT sum(round(latency, 2)), sum(floor(latency)), sum(ceil(amount)) FROM events

-- name: bits
SELECT sum(event_id & 255), max(user_id | session_id), sum(bit_count(event_id)), max(session_id >> 7) FROM events

-- name: conditionals
SELECT sum(CASE WHEN latency < 20 THEN 1 WHEN latency < 100 THEN quantity ELSE 0 END), sum(coalesce(amount, latency)),
    count(nullif(status, 200)), sum(greatest(latency, amount)), max(if(quantity > 3, kind, country))
FROM events

-- name: numeric casts
SELECT sum(CAST(price AS DOUBLE)), sum(CAST(latency AS DECIMAL(12, 3))), sum(CAST(quantity AS DECIMAL(10, 2))) FROM events

-- name: casts to text
SELECT max(CAST(review_id AS STRING)), max(CAST(score AS STRING)), max(CAST(CAST(written AS DATE) AS STRING)) FROM reviews

-- name: casts from text
SELECT sum(CAST(paid_text AS DOUBLE)), sum(CAST(paid_text AS DECIMAL(12, 2))), max(CAST(written_text AS TIMESTAMP_NTZ))
FROM reviews
-- duckdb
SELECT sum(CAST(paid_text AS DOUBLE)), sum(CAST(paid_text AS DECIMAL(12, 2))), max(CAST(written_text AS TIMESTAMP))
FROM reviews

-- name: date parts
SELECT sum(year(at_time)), sum(day(at_time)), sum(hour(at_time)), sum(minute(at_time)), sum(weekofyear(at_time)) FROM events

-- name: date arithmetic
SELECT max(at_time + INTERVAL 1 MONTH), max(CAST(date_trunc('week', at_time) AS DATE)), max(last_day(at_time)),
    sum(datediff(at_time, DATE '2020-01-01'))
FROM events
-- duckdb
SELECT max(at_time + INTERVAL 1 MONTH), max(CAST(date_trunc('week', at_time) AS DATE)), max(last_day(at_time)),
    sum(datediff('day', DATE '2020-01-01', at_time))
FROM events

-- name: date patterns
SELECT max(date_format(written, 'dd/MM/yyyy HH:mm')), max(to_timestamp_ntz(written_text, 'yyyy-MM-dd HH:mm:ss')) FROM reviews
-- duckdb
SELECT max(strftime(written, '%d/%m/%Y %H:%M')), max(strptime(written_text, '%Y-%m-%d %H:%M:%S')) FROM reviews

-- name: case and length
SELECT max(upper(title)), max(lower(title)), sum(length(body)), max(reverse(title)) FROM reviews

-- name: substrings
SELECT max(substring(body, 10, 20)), max(left(title, 5)), max(right(title, 5)), max(trim(title)),
    max(split_part(details, ',', 2))
FROM reviews

-- name: building text
SELECT max(concat(name, ' <', email, '>')), max(concat_ws('/', country, plan, name)), max(lpad(name, 30, '*')),
    max(replace(email, '.', '_')), max(translate(name, 'aeiou', '12345'))
FROM users

-- name: text search
SELECT count_if(contains(body, 'flogru')), sum(instr(body, 'sta')), count_if(title LIKE '%ka_o%'),
    count_if(title ILIKE '%Bra%'), count_if(body LIKE '%mi')
FROM reviews

-- name: regular expressions
SELECT count_if(email RLIKE '[0-9]{3}7@(mail|post)'), max(regexp_extract(email, '([0-9]+)@', 1)),
    max(regexp_replace(name, '[aeiou]+', '-'))
FROM users
-- duckdb
SELECT count_if(regexp_matches(email, '[0-9]{3}7@(mail|post)')), max(regexp_extract(email, '([0-9]+)@', 1)),
    max(regexp_replace(name, '[aeiou]+', '-', 'g'))
FROM users

-- name: split
SELECT sum(size(split(title, ' '))), max(split(details, ':')[2]) FROM reviews
-- duckdb
SELECT sum(len(split(title, ' '))), max(split(details, ':')[3]) FROM reviews

-- name: edit distance
SELECT sum(levenshtein(paid_text, written_text)) FROM reviews WHERE stars < 5

-- name: formatting
SELECT max(format_string('%s has %d stars, %.2f', title, stars, score)) FROM reviews
-- duckdb
SELECT max(printf('%s has %d stars, %.2f', title, stars, score)) FROM reviews

-- name: digests
SELECT max(md5(email)), max(sha1(email)), max(sha2(email, 256)) FROM users WHERE plan <> 'free'
-- duckdb
SELECT max(md5(email)), max(sha1(email)), max(sha256(email)) FROM users WHERE plan <> 'free'

-- name: encodings
SELECT max(hex(email)), max(base64(CAST(name AS BINARY))), max(url_encode(email)) FROM users
-- duckdb
SELECT max(hex(email)), max(base64(encode(name))), max(url_encode(email)) FROM users

-- name: JSON
SELECT sum(CAST(get_json_object(details, '$.seconds') AS INT)),
    sum(from_json(details, 'app STRUCT<build: INT>').app.build), max(to_json(named_struct('id', review_id, 'votes', votes)))
FROM reviews
-- duckdb
SELECT sum(CAST(details ->> '$.seconds' AS INT)),
    sum(from_json(details, '{"app": {"build": "INT"}}').app.build), max(to_json({'id': review_id, 'votes': votes})::VARCHAR)
FROM reviews

-- name: arrays
SELECT sum(element_at(votes, 1)), sum(array_max(votes)), sum(size(array_distinct(votes))), sum(sort_array(votes)[0]),
    sum(size(slice(votes, 1, 3))), count_if(array_contains(votes, stars))
FROM reviews
-- duckdb
SELECT sum(votes[1]), sum(list_max(votes)), sum(len(array_distinct(votes))), sum(list_sort(votes)[1]),
    sum(len(votes[1:3])), count_if(array_contains(votes, stars))
FROM reviews

-- name: lambdas
SELECT sum(transform(votes, v -> v * stars)[0]), sum(size(filter(votes, v -> v > 50))),
    sum(aggregate(votes, 0, (total, v) -> total + v))
FROM reviews
-- duckdb
SELECT sum(list_transform(votes, lambda v: v * stars)[1]), sum(len(filter(votes, lambda v: v > 50))),
    sum(list_reduce(votes, lambda total, v: total + v, 0))
FROM reviews

-- name: maps and structs
SELECT sum(ratings['value']), sum(size(map_keys(ratings))), count_if(map_contains_key(ratings, 'delivery')),
    max(named_struct('stars', stars, 'score', score)).score
FROM reviews
-- duckdb
SELECT sum(ratings['value']), sum(len(map_keys(ratings))), count_if(map_contains(ratings, 'delivery')),
    max({'stars': stars, 'score': score}).score
FROM reviews

-- name: statistics
SELECT kind, stddev(latency), var_pop(amount), corr(latency, amount), covar_samp(latency, quantity) FROM events GROUP BY kind

-- name: picking aggregates
SELECT country, max_by(event_id, latency), min_by(url, at_time), bool_or(status = 503), bit_xor(user_id) FROM events
GROUP BY country

-- name: medians of many groups
SELECT count(*), sum(middle) FROM (SELECT product_id, median(amount) AS middle FROM events GROUP BY product_id) p

-- name: approximate aggregates
SELECT approx_count_distinct(session_id) BETWEEN 1500000 AND 3500000, round(percentile_approx(latency, 0.5), -1)
FROM events WHERE kind = 'view'
-- duckdb
SELECT approx_count_distinct(session_id) BETWEEN 1500000 AND 3500000, round(approx_quantile(latency, 0.5), -1)
FROM events WHERE kind = 'view'

-- name: collections
SELECT sum(size(kinds)), sum(size(prices)) FROM (
    SELECT collect_set(kind) AS kinds, collect_list(price) AS prices FROM events WHERE kind <> 'view' GROUP BY user_id) u
-- duckdb
SELECT sum(len(kinds)), sum(len(prices)) FROM (
    SELECT list(DISTINCT kind) AS kinds, list(price) AS prices FROM events WHERE kind <> 'view' GROUP BY user_id) u

-- name: joining text
SELECT sum(length(titles)) FROM (SELECT string_agg(title, ', ') AS titles FROM reviews GROUP BY product_id) p

-- name: mode
SELECT kind, mode(product_id), mode(country) FROM events WHERE kind <> 'view' GROUP BY kind
