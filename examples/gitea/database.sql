-- For psql, as a superuser, on a server with wal_level = logical.

-- What Gitea needs.
CREATE ROLE gitea LOGIN PASSWORD 'only-for-this-example';
CREATE DATABASE gitea OWNER gitea ENCODING 'UTF8' TEMPLATE template0;
\connect gitea

-- What the cache needs.
CREATE ROLE redis_cache LOGIN REPLICATION PASSWORD 'only-for-this-example';
CREATE PUBLICATION redis_cache FOR ALL TABLES;
