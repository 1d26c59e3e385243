-- For psql, as a superuser, on a server with wal_level = logical.
CREATE ROLE directus LOGIN PASSWORD 'only-for-this-example';
CREATE DATABASE directus OWNER directus ENCODING 'UTF8' TEMPLATE template0;

-- All else that the cache needs is in the script that `caddy redis-cache postgres check` prints.
CREATE ROLE redis_cache LOGIN REPLICATION PASSWORD 'only-for-this-example';
