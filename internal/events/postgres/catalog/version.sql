-- The JSON of a version. It needs no privilege, and locks no user table.
-- A row's xmin is the transaction that wrote it, so a sum of hashes moves when a row comes, changes or goes.
-- VACUUM and ANALYZE write their figures in place, which leaves xmin alone.
WITH temporary_schemas AS (
  SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_(toast_)?temp_'
), temporary_objects AS (
  SELECT oid FROM pg_class WHERE relpersistence = 't'
  UNION ALL SELECT oid FROM pg_type WHERE typnamespace IN (SELECT oid FROM temporary_schemas)
), in_schemas (xmin, schema) AS (
  SELECT xmin, oid FROM pg_namespace
  UNION ALL SELECT xmin, typnamespace FROM pg_type
  UNION ALL SELECT xmin, pronamespace FROM pg_proc
  UNION ALL SELECT xmin, oprnamespace FROM pg_operator
  UNION ALL SELECT xmin, opcnamespace FROM pg_opclass
  UNION ALL SELECT xmin, collnamespace FROM pg_collation
  UNION ALL SELECT xmin, connamespace FROM pg_conversion
  UNION ALL SELECT xmin, cfgnamespace FROM pg_ts_config
  UNION ALL SELECT xmin, dictnamespace FROM pg_ts_dict
), in_objects (xmin, object) AS (
  SELECT xmin, adrelid FROM pg_attrdef
  UNION ALL SELECT xmin, ev_class FROM pg_rewrite
  UNION ALL SELECT xmin, polrelid FROM pg_policy
  UNION ALL SELECT xmin, tgrelid FROM pg_trigger
  UNION ALL SELECT xmin, inhrelid FROM pg_inherits
  UNION ALL SELECT xmin, seqrelid FROM pg_sequence
  UNION ALL SELECT xmin, enumtypid FROM pg_enum
  UNION ALL SELECT xmin, objoid FROM pg_description
  UNION ALL SELECT xmin, objoid FROM pg_seclabel
), this_database AS (
  SELECT oid, xmin FROM pg_database WHERE datname = current_database()
), definitions (xmin) AS (
  SELECT xmin FROM in_schemas WHERE schema NOT IN (SELECT oid FROM temporary_schemas)
  UNION ALL SELECT xmin FROM in_objects WHERE object NOT IN (SELECT oid FROM temporary_objects)
  UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid = ANY (ARRAY( -- so that it uses the index
    SELECT oid FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'c') AND relpersistence <> 't'))
  UNION ALL SELECT xmin FROM pg_extension
  UNION ALL SELECT xmin FROM pg_cast
  UNION ALL SELECT xmin FROM pg_amop
  UNION ALL SELECT xmin FROM pg_ts_config_map
  UNION ALL SELECT xmin FROM pg_foreign_table
  UNION ALL SELECT xmin FROM pg_foreign_server
  UNION ALL SELECT xmin FROM pg_auth_members
  UNION ALL SELECT xmin FROM this_database
  UNION ALL SELECT xmin FROM pg_db_role_setting WHERE setdatabase IN (0, (SELECT oid FROM this_database))
), relations (xmin) AS (
  SELECT xmin FROM pg_class WHERE relpersistence <> 't'
  UNION ALL SELECT xmin FROM pg_publication
  UNION ALL SELECT xmin FROM pg_depend WHERE refclassid = 'pg_publication'::regclass
)
SELECT json_build_object(
  'Definitions', (SELECT sum(hashtext(xmin::text)) FROM definitions) + (
    -- pg_roles is a view, so it has no xmin.
    SELECT sum(hashtext((oid, rolname, rolsuper, rolinherit, rolbypassrls, rolcanlogin, rolvaliduntil)::text))
    FROM pg_roles) + (
    -- REINDEX CONCURRENTLY writes to pg_constraint, but not to these columns.
    SELECT sum(hashtext((oid, conname, convalidated, condeferrable)::text))
    FROM pg_constraint WHERE connamespace NOT IN (SELECT oid FROM temporary_schemas)) + (
    -- A unique index lets the planner drop a join, and so a table from a read set.
    SELECT coalesce(sum(hashtext((indrelid, indkey, indpred IS NULL)::text)), 0)
    FROM pg_index JOIN pg_class c ON c.oid = indrelid
    WHERE indisunique AND indisvalid AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'),
  'Relations', (SELECT sum(hashtext(xmin::text)) FROM relations))
