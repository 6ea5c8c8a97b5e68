-- Migrations as a team writes them over the years; each statement ends its line.
USE $ks;
/* Types come first; they're used below. */
CREATE TYPE zip (code VARCHAR, extra list<int>);
CREATE TYPE IF NOT EXISTS $ks."Address" (street text, zip frozen<$ks.zip>, spot tuple<double, double>);
ALTER TYPE "Address" ADD "from" date;
ALTER TYPE zip RENAME extra TO plus AND code TO digits;
CREATE TYPE forgotten (x int);
DROP TYPE forgotten;
create table Users (
    ID uuid primary key, // a comment; with a semicolon
    email text,
    "Full Name" varchar,
    fax text,
    home "Address",
    earlier frozen<list<map<text, set<int>>>>,
    pairs map<text, frozen<tuple<int, list<zip>>>>,
    tags set<text>,
) WITH comment = 'it''s; -- no comment' AND gc_grace_seconds = 3600;
CREATE COLUMNFAMILY events (
    kind text, day date, at timeuuid, seq int, "order" bigint STATIC, body blob, old set<int>,
    PRIMARY KEY ((day, kind), seq, at)
) WITH CLUSTERING ORDER BY (seq ASC, at DESC) AND default_time_to_live = 86400
  AND compaction = {'class': 'TimeWindowCompactionStrategy', 'compaction_window_size': 2};
CREATE TABLE hits (page text PRIMARY KEY, n counter);
CREATE TABLE scrap (id int PRIMARY KEY);
DROP TABLE scrap;
DROP TABLE IF EXISTS scrap;
CREATE TABLE IF NOT EXISTS users (id int PRIMARY KEY);
ALTER TABLE users ADD (phone text, born date);
ALTER TABLE users ADD IF NOT EXISTS phone text;
ALTER TABLE users DROP fax;
ALTER TABLE events DROP (old, body) USING TIMESTAMP 1700000000000000;
ALTER TABLE events ADD body blob;
ALTER TABLE events RENAME seq TO step;
ALTER TABLE events WITH default_time_to_live = 7200 AND compression = {'class': 'DeflateCompressor'};
CREATE INDEX ON users (email);
CREATE INDEX IF NOT EXISTS ON users (email);
CREATE INDEX ON users ("Full Name");
CREATE INDEX by_pair ON $ks.users (KEYS(pairs));
CREATE INDEX by_birth ON users (born);
DROP INDEX by_birth;
CREATE MATERIALIZED VIEW users_by_phone AS SELECT id, phone, email FROM users
    WHERE phone IS NOT NULL AND id IS NOT NULL PRIMARY KEY (phone, id) WITH CLUSTERING ORDER BY (id DESC);
ALTER TABLE users RENAME id TO user_id;
CREATE OR REPLACE FUNCTION plus(a int, b int) CALLED ON NULL INPUT RETURNS int LANGUAGE java
    AS $$ /* DROP TABLE users; */ return a + b; $$;
CREATE AGGREGATE total(int) SFUNC plus STYPE int INITCOND 0;
INSERT INTO events (day, kind, step, at) VALUES ('2027-01-01', 'it''s', -1, now());
UPDATE hits SET n = n + 1 WHERE page = 'a; DROP TABLE hits; /*';
