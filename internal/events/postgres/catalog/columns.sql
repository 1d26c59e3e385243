-- The columns of each user table by its oid, as JSON, and whether the publication $1 omits them.
WITH listed AS MATERIALIZED (
  SELECT schemaname, tablename, to_jsonb(t) -> 'attnames' AS names FROM pg_publication_tables t WHERE pubname = $1
)
SELECT coalesce(json_object_agg(c.oid, (
  SELECT json_agg(json_build_object(
    'Name', a.attname,
    'Generated', a.attgenerated <> '',
    'Omitted', NOT listed.names ? a.attname,
    'IsKey', EXISTS (
      SELECT FROM pg_index i
      WHERE i.indrelid = c.oid
        AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
        AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END)
  ) ORDER BY a.attnum)
  FROM pg_attribute a
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped)), '{}')
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN listed ON listed.schemaname = n.nspname AND listed.tablename = c.relname
WHERE c.relkind IN ('r', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
