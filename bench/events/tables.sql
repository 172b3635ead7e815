-- A web shop's log, in DuckDB's SQL. Every value is a hash of its row's number, so the data is always the same.
-- Keys are spread over all 64 bits, a few of them are far more common than the rest, and no column is in order.

CREATE MACRO draw(i, salt) AS hash(xor(hash(i), salt::UBIGINT));
CREATE MACRO uniform(i, salt) AS ((draw(i, salt) >> 11) + 1) / 9007199254740993;
CREATE MACRO below(n, i, salt) AS (draw(i, salt) % n::UBIGINT)::INTEGER;
CREATE MACRO skewed(n, i, salt) AS floor(n * pow(uniform(i, salt), 5))::INTEGER % n;
CREATE MACRO sparse(i, salt) AS (draw(i::BIGINT, salt) >> 1)::BIGINT * (1 - 2 * (i % 2));
CREATE MACRO seldom_null(percent, i, salt, x) AS CASE WHEN below(100, i, salt) >= percent THEN x END;
CREATE MACRO one_of(choices, i, salt) AS choices[1 + skewed(len(choices), i, salt)];

SET VARIABLE syllables = string_split('ka lo mi ne ru sa te vi zo an el in or ul bra che dri flo gru sta qui pé ño th', ' ');
SET VARIABLE words = (
    SELECT list(array_to_string(
        [getvariable('syllables')[1 + below(24, i * 8 + s, 1)] FOR s IN range(2 + below(3, i, 2))], '') ORDER BY i)
    FROM range(20000) t(i));
CREATE MACRO word(i, salt) AS getvariable('words')[1 + skewed(20000, i, salt)];
CREATE MACRO sentence(n, i, salt) AS array_to_string([word(i * 128 + w, salt) FOR w IN range(n)], ' ');
CREATE MACRO country(i, salt) AS chr(65 + skewed(200, i, salt) % 26) || chr(65 + skewed(200, i, salt) // 26);
CREATE MACRO moment(i, salt) AS TIMESTAMP '2024-01-01' + to_microseconds((uniform(i, salt) * 366 * 86400e6)::BIGINT);

CREATE VIEW users AS SELECT
    sparse(i, 10) AS user_id,
    word(i, 11) || ' ' || word(i, 12) AS name,
    word(i, 11) || '.' || i || '@' || one_of(['mail', 'post', 'inbox', 'letters'], i, 13) || '.example' AS email,
    seldom_null(3, i, 14, country(i, 15)) AS country,
    one_of(['free', 'basic', 'plus', 'team'], i, 16) AS plan,
    DATE '2015-01-01' + below(3300, i, 17) AS joined,
    seldom_null(20, i, 18, 16 + below(70, i, 19)) AS age
FROM range(getvariable('rows') // 10) t(i);

CREATE VIEW products AS SELECT
    sparse(i, 20) AS product_id,
    sentence(3, i, 21) AS title,
    'category ' || skewed(300, i, 22) AS category,
    uniform(i, 23) * 20 AS weight
FROM range(getvariable('rows') // 100) t(i);

CREATE VIEW events AS SELECT
    sparse(i, 30) AS event_id,
    sparse(skewed(getvariable('rows') // 10, visit, 31), 10) AS user_id,
    sparse(visit, 32) AS session_id,
    seldom_null(15, i, 33, sparse(skewed(getvariable('rows') // 100, i, 34), 20)) AS product_id,
    moment(visit, 35) + to_microseconds(below(1800000000, i, 36)) AS at_time,
    one_of(['view', 'click', 'scroll', 'search', 'cart', 'purchase', 'share', 'refund'], i, 37) AS kind,
    seldom_null(5, visit, 38, country(visit, 39)) AS country,
    'https://' || one_of(['www', 'shop', 'm', 'blog', 'help'], i, 40) || '.' || getvariable('words')[1 + skewed(500, i, 41)]
        || '.example/' || word(i, 42) || '/' || word(i, 43) || '/' || below(100000, i, 44)
        || CASE WHEN below(3, i, 45) = 0 THEN '?ref=' || word(i, 46) || '&page=' || below(50, i, 47) ELSE '' END AS url,
    'Mozilla/5.0 (' || one_of(['Windows NT 10.0; Win64', 'Linux; Android 14', 'iPhone; iOS 17', 'X11; Linux'], visit, 48)
        || ') AppleWebKit/537.36 (KHTML, like Gecko) ' || one_of(['Chrome', 'Safari', 'Firefox', 'Edge'], visit, 49)
        || '/' || (130 - skewed(40, visit, 50)) || '.0.' || below(10, visit, 51) AS agent,
    one_of([200, 304, 302, 404, 500, 503], i, 52) AS status,
    1 + skewed(20, i, 53) AS quantity,
    (below(50000, i, 54) / 100)::DECIMAL(12, 2) AS price,
    seldom_null(40, i, 55, round(-80 * ln(uniform(i, 56)), 2)) AS amount,
    exp(4 + sqrt(-2 * ln(uniform(i, 57))) * cos(2 * pi() * uniform(i, 58))) AS latency,
    seldom_null(10, i, 59, ['tag' || skewed(1000, i * 8 + t, 60) FOR t IN range(below(5, i, 61))]) AS tags,
    {'os': one_of(['android', 'ios', 'windows', 'linux'], visit, 62), 'width': 320 + 16 * below(200, visit, 63),
        'touch': below(3, visit, 64) > 0} AS device
FROM (SELECT i, below(getvariable('rows') // 4, i, 29)::BIGINT AS visit FROM range(getvariable('rows')) t(i));

CREATE VIEW reviews AS SELECT
    sparse(i, 70) AS review_id,
    sparse(skewed(getvariable('rows') // 10, i, 71), 10) AS user_id,
    sparse(skewed(getvariable('rows') // 100, i, 72), 20) AS product_id,
    5 - skewed(5, i, 73) AS stars,
    moment(i, 74) AS written,
    strftime(moment(i, 74), '%Y-%m-%d %H:%M:%S') AS written_text,
    (below(10000000, i, 75) / 100)::DECIMAL(12, 2)::VARCHAR AS paid_text,
    uniform(i, 76) * 1000 AS score,
    repeat(' ', below(3, i, 77)) || upper(word(i, 78)) || ' ' || sentence(1 + below(4, i, 79), i, 80) AS title,
    seldom_null(10, i, 81, sentence(5 + skewed(120, i, 82), i, 83)) AS body,
    json_object('app', json_object('name', word(i, 84), 'build', below(5000, i, 85)), 'verified', below(2, i, 86) = 0,
        'seconds', below(100000, i, 87), 'photos', [below(1000000, i * 4 + p, 88) FOR p IN range(below(4, i, 89))])::VARCHAR
        AS details,
    [below(100, i * 16 + v, 90) FOR v IN range(1 + below(12, i, 91))] AS votes,
    map_from_entries([(['fit', 'value', 'quality', 'delivery'][1 + k], below(10, i * 4 + k, 92))
        FOR k IN range(below(5, i, 93))]) AS ratings
FROM range(getvariable('rows') // 10) t(i);
