-- The server and the role, as the JSON of a Server. $1 is the publication.
SELECT json_build_object(
  'Version', current_setting('server_version_num')::int,
  'WALLevel', current_setting('wal_level'),
  'IsStandby', pg_is_in_recovery(),
  'StandbyNames', current_setting('synchronous_standby_names'),
  'Application', current_setting('application_name'),
  'Role', current_user,
  'IsSuperuser', rolsuper,
  'MayReplicate', rolsuper OR rolreplication
    OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member')),
  'IsRDS', EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication'),
  'Denied', (
    SELECT json_agg(p.oid::regprocedure::text ORDER BY p.oid)
    FROM pg_proc p
    WHERE p.proname IN (
        'pg_logical_emit_message', 'pg_current_snapshot', 'pg_current_wal_insert_lsn', 'pg_current_wal_flush_lsn')
      AND p.pronamespace = 'pg_catalog'::regnamespace
      AND NOT 'bytea'::regtype = ANY (p.proargtypes)
      AND NOT has_function_privilege(p.oid, 'execute')),
  'MaxSlots', current_setting('max_replication_slots')::int,
  'Slots', (SELECT count(*) FROM pg_replication_slots),
  'OwnSlots', (
    SELECT count(*) FROM pg_replication_slots
    WHERE temporary AND database = current_database() AND slot_name LIKE 'redis\_cache\_%'),
  'MaxSenders', current_setting('max_wal_senders')::int,
  'Senders', (SELECT count(*) FROM pg_stat_replication),
  'HasPublication', EXISTS (SELECT FROM pg_publication WHERE pubname = $1))
FROM pg_roles
WHERE rolname = current_user
