-- The columns of each user table by its oid, as JSON.
SELECT coalesce(json_object_agg(c.oid, (
  SELECT json_agg(json_build_object(
    'Name', a.attname,
    'Number', a.attnum,
    'Generated', a.attgenerated,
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
WHERE c.relkind IN ('r', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
