-- The table with the oid $1, as the JSON of a Lineage.
WITH RECURSIVE ancestors (id, depth) AS (
  SELECT inhparent, 1 FROM pg_inherits WHERE inhrelid = $1::oid
  UNION
  SELECT inhparent, depth + 1 FROM pg_inherits JOIN ancestors ON inhrelid = id
)
SELECT json_build_object(
  'Snapshot', pg_current_snapshot()::text,
  'Schema', (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::oid),
  'IsPartitioned', (SELECT relkind = 'p' FROM pg_class WHERE oid = $1::oid),
  'Columns', (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped),
  'Ancestors', (
    SELECT json_agg(json_build_object('Schema', n.nspname, 'Name', c.relname) ORDER BY depth)
    FROM ancestors
    JOIN pg_class c ON c.oid = id
    JOIN pg_namespace n ON n.oid = c.relnamespace))
