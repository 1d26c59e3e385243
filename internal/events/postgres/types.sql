-- For each type in $1, the type that remains once all domains and arrays are taken off, and how many arrays those were.
WITH RECURSIVE layers (id, type, arrays, depth) AS (
  SELECT id, id, 0, 0 FROM unnest($1::oid[]) AS id
  UNION ALL
  SELECT id, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, arrays + (typtype <> 'd')::int, depth + 1
  FROM layers
  JOIN pg_type ON oid = type
  WHERE typtype = 'd' OR typinput = 'pg_catalog.array_in'::regproc
)
SELECT coalesce(json_object_agg(id, json_build_object('Base', type::bigint, 'Arrays', arrays)), '{}')
FROM (SELECT DISTINCT ON (id) id, type, arrays FROM layers JOIN pg_type ON oid = type ORDER BY id, depth DESC) innermost
