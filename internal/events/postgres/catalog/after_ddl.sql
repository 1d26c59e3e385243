DECLARE
  publication CONSTANT text := :publication;
  temporary CONSTANT text := '(^|[ (,])pg_temp(_[0-9]+)?[.]';
  is_ddl boolean;
  touched oid[];
  t record;
BEGIN
  IF current_setting('redis_cache.altering', true) = 'on' THEN
    RETURN; -- an ALTER below has fired this trigger
  END IF;

  -- Find out what the statement has done, and which tables it may have left without a key.
  IF tg_event = 'sql_drop' THEN
    is_ddl := EXISTS (
      SELECT FROM pg_event_trigger_dropped_objects()
      WHERE original AND NOT is_temporary AND object_identity !~ temporary);
    IF tg_tag NOT IN ('DROP TABLE', 'ALTER TABLE') THEN
      -- A dropped index no longer says whose it was, but this transaction has locked its table.
      touched := ARRAY(
        SELECT relation FROM pg_locks
        WHERE pid = pg_backend_pid() AND mode IN ('AccessExclusiveLock', 'ShareUpdateExclusiveLock')
          AND EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'index'));
    END IF;
  ELSIF tg_tag NOT IN ('REFRESH MATERIALIZED VIEW', 'REINDEX') THEN
    is_ddl := EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE coalesce(object_identity, '') !~ temporary);
    touched := ARRAY(
      WITH RECURSIVE family (id) AS (
        SELECT objid FROM pg_event_trigger_ddl_commands()
        WHERE command_tag IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE')
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
      SELECT id FROM family);
    IF tg_tag IN ('CREATE PUBLICATION', 'ALTER PUBLICATION') THEN
      -- The publication may refuse a full identity that this trigger gave to a table before it got its key.
      touched := ARRAY(SELECT oid FROM pg_class WHERE relreplident = 'f');
    END IF;
  END IF;

  -- Put the statement in the log. A refresh names its view, since it changes nothing else.
  IF is_ddl THEN
    PERFORM pg_logical_emit_message(true, 'redis_cache', '{}'::text);
  ELSIF tg_tag = 'REFRESH MATERIALIZED VIEW' THEN
    PERFORM pg_logical_emit_message(true, 'redis_cache',
      json_build_object('Refreshed', json_build_object('Schema', schema_name, 'Name', relname))::text)
    FROM pg_event_trigger_ddl_commands() JOIN pg_class ON oid = objid;
  END IF;

  -- UPDATE and DELETE fail on a published table unless it has a replica identity that each publication can send.
  -- None can send a virtual column, and some leave out stored generated columns or have a column list.
  FOR t IN
    SELECT c.oid::regclass AS name, c.relreplident AS identity, keys.*, generated.*, publications.*
    FROM pg_class c, LATERAL (
      SELECT count(*) FILTER (WHERE indisprimary AND indimmediate) > 0 AS has_primary_key,
        count(*) FILTER (WHERE indisreplident) > 0 AS has_identity_index
      FROM pg_index WHERE indrelid = c.oid
    ) keys, LATERAL (
      SELECT count(*) FILTER (WHERE attgenerated = 'v') > 0 AS has_virtual,
        count(*) FILTER (WHERE attgenerated = 's') > 0 AS has_stored
      FROM pg_attribute WHERE attrelid = c.oid
    ) generated, LATERAL (
      SELECT bool_or(pubname = publication) AS is_ours,
        bool_or(has_virtual OR has_stored AND to_jsonb(p) ->> 'pubgencols' = 'n'
          OR to_jsonb(r) ->> 'prattrs' IS NOT NULL) AS refuses_full
      FROM pg_publication p
      LEFT JOIN pg_publication_rel r
        ON prpubid = p.oid AND prrelid = ANY (c.oid || ARRAY(SELECT pg_partition_ancestors(c.oid)::oid))
      WHERE (pubupdate OR pubdelete) AND (puballtables OR prrelid IS NOT NULL)
    ) publications
    WHERE c.oid = ANY (touched) AND c.relkind = 'r' AND c.relpersistence = 'p'
      AND c.oid >= 16384 -- lower ones are the system's
  LOOP
    CONTINUE WHEN t.identity = 'd' AND t.has_primary_key
      OR t.identity = 'i' AND t.has_identity_index
      OR t.identity = 'f' AND t.refuses_full IS NOT TRUE;
    BEGIN
      PERFORM set_config('redis_cache.altering', 'on', true);
      IF t.refuses_full AND t.has_primary_key THEN
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY DEFAULT', t.name);
      ELSIF t.has_virtual AND t.is_ours THEN
        -- This table can have no identity. The cache gives way, so that the application can still change its rows.
        EXECUTE format('ALTER PUBLICATION %I SET (publish = %L)', publication, 'insert, truncate');
        RAISE WARNING 'redis_cache: % has a virtual column and no key, so the cache is off', t.name
          USING HINT = 'Give the table a primary key, and run caddy redis-cache postgres check.';
      ELSIF t.identity <> 'f' AND NOT t.has_virtual THEN
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t.name);
      END IF;
      PERFORM set_config('redis_cache.altering', 'off', true);
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'redis_cache: % has no replica identity: %', t.name, SQLERRM;
    END;
  END LOOP;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'redis_cache: the event trigger has failed: %', SQLERRM;
END
