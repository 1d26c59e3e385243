-- The publications and each user table, as the JSON of a Catalog.
-- Columns that PostgreSQL 14 lacks are read through to_jsonb. The view pg_publication_tables is of no use here, as it
-- waits for each published table that a migration has locked.
WITH server AS (
  SELECT current_setting('server_version_num')::int >= 180000 AS checks_generated
), generating AS (
  SELECT attrelid, bool_or(attgenerated = 's') AS stored, bool_or(attgenerated = 'v') AS virtual
  FROM pg_attribute
  WHERE (SELECT checks_generated FROM server) AND attgenerated <> '' AND NOT attisdropped
  GROUP BY attrelid
), parents AS (
  SELECT inhrelid, array_agg(inhparent::bigint ORDER BY inhseqno) AS ids FROM pg_inherits GROUP BY inhrelid
), keyed AS (
  SELECT indrelid, bool_or(indisprimary) AS by_default, bool_or(indisreplident) AS by_index
  FROM pg_index
  WHERE indisvalid AND indimmediate
  GROUP BY indrelid
)
SELECT json_build_object(
  'ChecksGenerated', (SELECT checks_generated FROM server),
  'RelationDigest', (
    -- These are the columns that DDL changes, and that TRUNCATE, REFRESH and VACUUM FULL do not. A new TOAST table is
    -- the only trace of a table that was made unlogged, loaded and made logged again between two readings.
    SELECT sum(hashtext((oid, relname, relnamespace, relowner, relacl, relpersistence, relrowsecurity,
      relforcerowsecurity, reloptions, CASE relkind WHEN 'r' THEN reltoastrelid END)::text))
    FROM pg_class
    WHERE relkind NOT IN ('i', 'I', 't') AND relpersistence <> 't'),
  'Publications', (
    SELECT json_agg(json_build_object(
      'Name', pubname,
      'Exists', true,
      'Version', concat(p.oid, ' ', p.xmin, ' ', (
        -- Each table or schema that is added is a new object that depends on the publication.
        SELECT md5(string_agg(objid::text, ' ' ORDER BY objid))
        FROM pg_depend
        WHERE refclassid = 'pg_publication'::regclass AND refobjid = p.oid)),
      'AllTables', puballtables,
      'Tables', (
        SELECT json_object_agg(prrelid, json_build_object(
          'Filtered', to_jsonb(r) ->> 'prqual' IS NOT NULL,
          'Columns', to_jsonb(r) -> 'prattrs'))
        FROM pg_publication_rel r
        WHERE prpubid = p.oid),
      'Schemas', (
        SELECT json_agg(nspname)
        FROM pg_depend member
        JOIN pg_depend schema USING (classid, objid)
        JOIN pg_namespace n ON n.oid = schema.refobjid AND schema.refclassid = 'pg_namespace'::regclass
        WHERE classid = to_regclass('pg_catalog.pg_publication_namespace')
          AND member.refclassid = 'pg_publication'::regclass AND member.refobjid = p.oid),
      'ViaRoot', pubviaroot,
      'SendsGenerated', to_jsonb(p) ->> 'pubgencols' = 's',
      'Omits', array_remove(ARRAY[
        CASE WHEN NOT pubinsert THEN 'insert' END,
        CASE WHEN NOT pubupdate THEN 'update' END,
        CASE WHEN NOT pubdelete THEN 'delete' END,
        CASE WHEN NOT pubtruncate THEN 'truncate' END], NULL)))
    FROM pg_publication p),
  'Tables', (
    SELECT json_agg(json_build_object(
      'ID', c.oid::bigint,
      'Schema', n.nspname,
      'Name', c.relname,
      'Kind', c.relkind,
      'Parents', parents.ids,
      'Unlogged', c.relpersistence = 'u',
      'Writer', c.xmin::text::bigint,
      'File', c.relfilenode::bigint,
      'HasChildren', c.relhassubclass,
      'HasStored', generating.stored,
      'HasVirtual', generating.virtual,
      'Identity', c.relreplident,
      'HasPrimaryKey', keyed.by_default,
      'HasIdentityIndex', keyed.by_index
    ) ORDER BY n.nspname, c.relname)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN parents ON parents.inhrelid = c.oid
    LEFT JOIN keyed ON keyed.indrelid = c.oid
    LEFT JOIN generating ON generating.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
      AND c.relpersistence <> 't'
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')))
