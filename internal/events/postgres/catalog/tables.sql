-- The publication $1 and each user table, as the JSON of a Catalog.
-- Columns that PostgreSQL 14 lacks are read through to_jsonb.
WITH listed AS MATERIALIZED (
  SELECT schemaname, tablename, to_jsonb(t) ->> 'rowfilter' IS NOT NULL AS filtered
  FROM pg_publication_tables t
  WHERE pubname = $1
), narrowed AS (
  SELECT prrelid
  FROM pg_publication_rel r
  JOIN pg_publication p ON p.oid = r.prpubid
  WHERE pubname = $1 AND to_jsonb(r) ->> 'prattrs' IS NOT NULL
), narrowed_elsewhere AS (
  SELECT prrelid
  FROM pg_publication_rel r
  JOIN pg_publication p ON p.oid = r.prpubid
  WHERE pubname <> $1 AND (pubupdate OR pubdelete) AND to_jsonb(r) ->> 'prattrs' IS NOT NULL
), generating AS (
  SELECT attrelid
  FROM pg_attribute
  WHERE current_setting('server_version_num')::int >= 180000 AND attgenerated <> '' AND NOT attisdropped
), parents AS (
  SELECT inhrelid, array_agg(inhparent::bigint ORDER BY inhseqno) AS ids FROM pg_inherits GROUP BY inhrelid
), keyed AS (
  SELECT indrelid, bool_or(indisprimary) AS by_default, bool_or(indisreplident) AS by_index
  FROM pg_index
  WHERE indisvalid AND indimmediate
  GROUP BY indrelid
)
SELECT json_build_object(
  'Publication', (
    SELECT json_build_object(
      'Exists', true,
      'Version', concat(p.oid, ' ', p.xmin, ' ', (
        -- Each table or schema that is added is a new object that depends on the publication.
        SELECT md5(string_agg(objid::text, ' ' ORDER BY objid))
        FROM pg_depend
        WHERE refclassid = 'pg_publication'::regclass AND refobjid = p.oid)),
      'AllTables', puballtables,
      'ViaRoot', pubviaroot,
      'Omits', array_remove(ARRAY[
        CASE WHEN NOT pubinsert THEN 'insert' END,
        CASE WHEN NOT pubupdate THEN 'update' END,
        CASE WHEN NOT pubdelete THEN 'delete' END,
        CASE WHEN NOT pubtruncate THEN 'truncate' END], NULL))
    FROM pg_publication p
    WHERE pubname = $1),
  'Tables', (
    SELECT json_agg(json_build_object(
      'ID', c.oid::bigint,
      'Schema', n.nspname,
      'Name', c.relname,
      'Kind', c.relkind,
      'Parents', parents.ids,
      'Unlogged', c.relpersistence = 'u',
      'Listed', listed.tablename IS NOT NULL,
      'Filtered', listed.filtered,
      'ColumnList', c.oid IN (SELECT prrelid FROM narrowed),
      'ColumnListElsewhere', c.oid IN (SELECT prrelid FROM narrowed_elsewhere),
      'MustPublishGenerated', c.oid IN (SELECT attrelid FROM generating),
      'Identity', c.relreplident,
      'HasKey', CASE c.relreplident WHEN 'd' THEN keyed.by_default WHEN 'i' THEN keyed.by_index END
    ) ORDER BY n.nspname, c.relname)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN listed ON listed.schemaname = n.nspname AND listed.tablename = c.relname
    LEFT JOIN parents ON parents.inhrelid = c.oid
    LEFT JOIN keyed ON keyed.indrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
      AND c.relpersistence <> 't'
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')))
