-- redis_cache_reads(statement) says which tables and rows a statement can read. It asks the planner and never runs
-- the statement. It has only its caller's rights, and changes nothing.
--
-- Its promise: a change that alters the statement's result touches a row that the answer names. What it does not
-- fully understand is the whole table, or everything.
--
-- To remove it: DROP FUNCTION public.redis_cache_reads(text); DROP SCHEMA redis_cache_reads CASCADE;

CREATE SCHEMA IF NOT EXISTS redis_cache_reads;
GRANT USAGE ON SCHEMA redis_cache_reads TO PUBLIC;

---- 1. The plan ----

-- generic_plan plans a statement for all values of its parameters. The settings make each table a plain scan with
-- one filter, and keep each partition in the plan. The caller's search_path stays, since it gives the names meaning.
CREATE OR REPLACE FUNCTION redis_cache_reads.generic_plan(statement text, OUT plan jsonb, OUT types regtype[])
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_partition_pruning = off
SET constraint_exclusion = off
SET enable_seqscan = on
SET enable_indexscan = off
SET enable_indexonlyscan = off
SET enable_bitmapscan = off
SET enable_tidscan = off
SET enable_nestloop = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
DECLARE
  arguments text;
BEGIN
  -- A call that failed has left its prepared statement behind.
  IF EXISTS (SELECT FROM pg_prepared_statements WHERE name = 'redis_cache_reads') THEN
    DEALLOCATE redis_cache_reads;
  END IF;
  EXECUTE 'PREPARE redis_cache_reads AS ' || statement;
  types := ARRAY(SELECT unnest(parameter_types) FROM pg_prepared_statements WHERE name = 'redis_cache_reads');
  arguments := (SELECT '(' || string_agg('NULL', ', ') || ')' FROM unnest(types));
  EXECUTE concat('EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) EXECUTE redis_cache_reads', arguments) INTO plan;
  DEALLOCATE redis_cache_reads;
  plan := plan->0->'Plan';
END $$;

-- nodes lists the steps of a plan. in_looped_subplan marks those of a subplan inside a nested loop.
CREATE OR REPLACE FUNCTION redis_cache_reads.nodes(plan jsonb)
RETURNS TABLE (node jsonb, in_looped_subplan boolean) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  WITH RECURSIVE tree(step, in_loop, in_subplan) AS (
    SELECT plan, false, false
    UNION ALL
    SELECT child, in_loop OR step->>'Node Type' = 'Nested Loop', in_subplan OR (in_loop AND child ? 'Subplan Name')
    FROM tree, jsonb_array_elements(step->'Plans') AS child
  )
  SELECT step, in_subplan FROM tree;
END $$;

-- table_of is the table that a step scans.
CREATE OR REPLACE FUNCTION redis_cache_reads.table_of(scan jsonb) RETURNS oid LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = (scan->>'Schema')::name AND c.relname = (scan->>'Relation Name')::name
  );
END $$;

---- 2. Reasons to answer "everything" ----

-- why_not_planned finds a reason not to give a statement to the planner at all.
CREATE OR REPLACE FUNCTION redis_cache_reads.why_not_planned(statement text) RETURNS text LANGUAGE sql AS $$
  SELECT CASE
    WHEN octet_length(statement) > 65536 THEN 'the statement is longer than 64 KiB'
    -- A second statement would be run, so even a semicolon in a string is refused.
    WHEN statement ~ E';\\s*\\S' THEN 'the statement has a semicolon'
    WHEN statement ~* E'\\yinto\\y' THEN 'the statement may write'
    WHEN statement ~* 'u&"' THEN 'a name has Unicode escapes'
    WHEN current_setting('standard_conforming_strings') = 'off' THEN 'standard_conforming_strings is off'
  END
$$;

-- names_in lists the names between two patterns in SQL text, as written and as Postgres folds them.
-- It also looks inside strings and comments, since a name too many does no harm.
CREATE OR REPLACE FUNCTION redis_cache_reads.names_in(sql_text text, before text, after text)
RETURNS name[] LANGUAGE plpgsql AS $$
DECLARE
  bare constant text := '((?:[\w$]|[^\x01-\x7f])+)';
BEGIN
  RETURN ARRAY(
    SELECT spelling::name
    FROM regexp_matches(sql_text, before || '"?' || bare || '"?' || after, 'g') AS captured,
      unnest(ARRAY[captured[1], lower(captured[1] COLLATE "C")]) AS spelling
    UNION
    SELECT replace(captured[1], '""', '"')::name
    FROM regexp_matches(sql_text, before || '"((?:[^"]|"")+)"' || after, 'g') AS captured
  );
END $$;

-- with_definitions adds to a statement the text of each view and policy that it may name. The plan alone is not
-- enough: it hides LIMIT, VALUES and calls that the planner has folded into constants.
CREATE OR REPLACE FUNCTION redis_cache_reads.with_definitions(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    WITH RECURSIVE texts(sql_text) AS (
      SELECT statement COLLATE "default"
      UNION
      SELECT definition
      FROM texts, unnest(names_in(sql_text, '', '')) AS named
      JOIN pg_class c ON c.relname = named AND c.oid >= 16384 -- lower ids are Postgres's own
      CROSS JOIN LATERAL (
        SELECT pg_get_viewdef(c.oid) WHERE c.relkind = 'v'
        UNION ALL
        SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = c.oid AND polqual IS NOT NULL
      ) AS definitions(definition)
    )
    SELECT string_agg(sql_text, E'\n') FROM texts
  );
END $$;

-- reads_no_table says whether a function is known to read no table and no clock. An application's own function
-- never is, since Postgres does not check its claim to be IMMUTABLE.
CREATE OR REPLACE FUNCTION redis_cache_reads.reads_no_table(f pg_proc) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF f.pronamespace <> 'pg_catalog'::regnamespace THEN
    RETURN f.provolatile = 'i' AND EXISTS (
      SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'e' -- an extension's
    );
  END IF;
  -- These are not IMMUTABLE only because they read a setting, such as the time zone.
  RETURN f.provolatile = 'i' OR f.prokind <> 'f' OR f.proname = ANY ('{
    current_setting, set_config, version,
    concat, concat_ws, format, length, quote_literal, array_to_string, generate_series,
    text, numeric, money, date, time, timetz, timestamp, timestamptz, timezone, date_trunc, date_part, extract,
    to_char, to_date, to_number, to_timestamp, to_json, to_jsonb, row_to_json, array_to_json,
    json_build_object, jsonb_build_object, json_build_array, jsonb_build_array,
    json_to_record, jsonb_to_record, json_to_recordset, jsonb_to_recordset,
    json_populate_record, jsonb_populate_record, json_populate_recordset, jsonb_populate_recordset,
    to_tsvector, to_tsquery, plainto_tsquery, phraseto_tsquery, websearch_to_tsquery, ts_headline
  }');
END $$;

-- why_calls_hide_reads finds a function, an operator or a cast that may read what the plan does not show.
CREATE OR REPLACE FUNCTION redis_cache_reads.why_calls_hide_reads(sql_text text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  -- A call is written f(x), with a comment before the parenthesis or not, or (x).f.
  called constant name[] := names_in(sql_text, '', '(?=\s*(?:\(|/\*|--))') || names_in(sql_text, '\)\s*\.\s*', '');
BEGIN
  IF sql_text ~* '\y(current_date|current_time|current_timestamp|localtime|localtimestamp)\y' THEN
    RETURN 'it reads the clock';
  END IF;
  RETURN (
    SELECT 'it calls the function ' || f.proname FROM pg_proc f WHERE f.proname = ANY (called) AND NOT reads_no_table(f)
    UNION ALL
    SELECT 'an operator or a cast may call the function ' || f.proname
    FROM (
      SELECT oprcode::oid FROM pg_operator WHERE oid >= 16384 AND strpos(sql_text, oprname::text) > 0
      UNION ALL
      SELECT castfunc FROM pg_cast WHERE oid >= 16384 -- an implicit cast is nowhere written
    ) AS used(function_id)
    JOIN pg_proc f ON f.oid = function_id
    JOIN pg_language l ON l.oid = f.prolang
    WHERE l.lanname NOT IN ('c', 'internal') AND NOT reads_no_table(f)
    LIMIT 1
  );
END $$;

-- why_step_is_not_in_log finds a step that writes, or that reads what no change in Postgres's log will report.
CREATE OR REPLACE FUNCTION redis_cache_reads.why_step_is_not_in_log(plan jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT 'its plan has ' || concat_ws(' on ', node->>'Node Type', node->>'Relation Name')
    FROM nodes(plan)
    WHERE node->>'Node Type' IN ('ModifyTable', 'LockRows', 'Foreign Scan', 'Custom Scan', 'Sample Scan')
      OR node ? 'Relation Name' AND NOT EXISTS (
        SELECT FROM (SELECT table_of(node) OFFSET 0) AS scanned(id) JOIN pg_class c ON c.oid = scanned.id
        WHERE c.oid >= 16384 AND c.relkind = 'r' AND c.relpersistence = 'p'
      )
    LIMIT 1
  );
END $$;

---- 3. Rows: a scan whose filter has COLUMN = VALUE reads only the rows with that value ----

-- conjuncts cuts a condition, as EXPLAIN prints it, at its outermost ANDs.
CREATE OR REPLACE FUNCTION redis_cache_reads.conjuncts(condition text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  token text;
  depth int := 0;
  part  text := '';
  parts text[] := '{}';
BEGIN
  FOR token IN
    SELECT captured[1] FROM regexp_matches(condition, '''[^'']*''|"[^"]*"|[() ]|[^''"() ]+', 'g') AS captured
  LOOP
    IF depth = 0 AND (token <> '(' OR part <> '') THEN
      RETURN '{}'; -- Parentheses do not enclose the whole, as in CASE WHEN (a AND b) THEN false END.
    END IF;
    depth := depth + CASE token WHEN '(' THEN 1 WHEN ')' THEN -1 ELSE 0 END;
    IF depth = 1 AND token = 'AND' THEN
      parts := parts || part;
      part := '';
    ELSE
      part := part || token;
    END IF;
  END LOOP;
  IF parts = '{}' THEN
    RETURN ARRAY[part];
  END IF;
  parts[1] := substr(parts[1], 2);
  RETURN ARRAY(SELECT btrim(conjunct, ' ') FROM unnest(parts || left(part, -1)) AS conjunct);
END $$;

-- comparable_columns lists the columns of a scan whose values are equal only if they are spelled alike, and which
-- the log carries. operand is the column as EXPLAIN prints it in a comparison.
CREATE OR REPLACE FUNCTION redis_cache_reads.comparable_columns(scan jsonb)
RETURNS TABLE (column_name name, column_type text, operand text) LANGUAGE plpgsql AS $$
DECLARE
  table_id constant oid := table_of(scan);
  -- EXPLAIN hides COLLATE, so one collation that finds unlike texts equal puts each text in doubt.
  text_is_exact constant boolean := current_setting('server_encoding') = 'UTF8'
    AND NOT EXISTS (SELECT FROM pg_collation WHERE oid >= 16384 AND NOT collisdeterministic);
BEGIN
  RETURN QUERY
  SELECT a.attname, known.kind, format(known.printed, scan->>'Alias', a.attname)
  FROM pg_attribute a
  JOIN (VALUES
    ('smallint'::regtype, 'integer', '%I.%I'),
    ('integer', 'integer', '%I.%I'),
    ('bigint', 'integer', '%I.%I'),
    ('uuid', 'uuid', '%I.%I'),
    ('text', 'text', '%I.%I'),
    ('varchar', 'text', '(%I.%I)::text')
  ) AS known(type_id, kind, printed) ON known.type_id = a.atttypid
  WHERE a.attrelid = table_id AND a.attnum > 0 AND a.attgenerated = '' AND (known.kind <> 'text' OR text_is_exact);
END $$;

-- other_side is what a conjunct says that an operand equals.
CREATE OR REPLACE FUNCTION redis_cache_reads.other_side(conjunct text, operand text) RETURNS text LANGUAGE sql AS $$
  SELECT CASE
    WHEN starts_with(conjunct, '(' || operand || ' = ') THEN left(substr(conjunct, length(operand) + 5), -1)
    WHEN right(conjunct, length(operand) + 4) = ' = ' || operand || ')'
      THEN substr(left(conjunct, -length(operand) - 4), 2)
  END
$$;

-- trusted_types are the types of the statement's parameters, with NULL for each whose number is ambiguous. Before
-- version 17, EXPLAIN also prints as $n the result of an InitPlan, and before 16 what a loop hands to a subplan.
CREATE OR REPLACE FUNCTION redis_cache_reads.trusted_types(plan jsonb, types regtype[], in_looped_subplan boolean)
RETURNS regtype[] LANGUAGE plpgsql AS $$
DECLARE
  number int;
BEGIN
  IF in_looped_subplan AND current_setting('server_version_num')::int < 160000 THEN
    RETURN '{}';
  END IF;
  FOR number IN SELECT captured[1] FROM nodes(plan), regexp_matches(node->>'Subplan Name', '\$(\d+)', 'g') AS captured LOOP
    types[number] := NULL;
  END LOOP;
  RETURN types;
END $$;

-- values_in reads the right side of COLUMN = ...: a value, or ANY of a list or of an array. It answers NULL unless
-- each value is a plain constant or parameter of the column's type.
CREATE OR REPLACE FUNCTION redis_cache_reads.values_in(expression text, column_type text, types regtype[])
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  type_name constant text := CASE column_type
    WHEN 'integer' THEN '(?:smallint|integer|bigint)'
    WHEN 'text' THEN '(?:text|character varying)'
    ELSE column_type
  END;
  string constant text := '''(?:[^'']|'''')*''';
  item   constant text := format('(?:\$\d+|\(\$\d+\)::text|\d+|(?:%s|NULL)::%s)', string, type_name);
  list   constant text := format('ARRAY\[%1$s(?:, %1$s)*\]', item);
  is_array   boolean;
  parameters int[];
  constants  text[];
BEGIN
  IF expression ~ format('^(?:%s|ANY \((?:%2$s|\(%2$s\)::text\[\])\))$', item, list) THEN
    is_array := false;
  ELSIF expression ~ format('^ANY \((?:\$\d+|\(\$\d+\)::text\[\]|%s::%s\[\])\)$', string, type_name) THEN
    is_array := true;
  ELSE
    RETURN NULL;
  END IF;

  SELECT
    coalesce(array_agg(captured[1]::int) FILTER (WHERE captured[1] IS NOT NULL), '{}'),
    coalesce(array_agg(coalesce(captured[2], replace(captured[3], '''''', ''''))) FILTER (WHERE captured[1] IS NULL), '{}')
  INTO parameters, constants
  FROM regexp_matches(expression, '\$(\d+)|(\d+)|''((?:[^'']|'''')*)''', 'g') AS captured;

  IF EXISTS (
    SELECT FROM unnest(parameters) AS number
    WHERE coalesce(types[number]::text, '') !~ concat('^', type_name, CASE WHEN is_array THEN '\[\]' END, '$')
  ) THEN
    RETURN NULL;
  END IF;
  IF is_array THEN
    constants := ARRAY(SELECT element FROM unnest(constants[1]::text[]) AS element WHERE element IS NOT NULL);
  END IF;
  RETURN jsonb_build_object(
    'type', column_type,
    'constants', constants,
    'parameters', CASE WHEN is_array THEN '{}' ELSE parameters END,
    'arrays', CASE WHEN is_array THEN parameters ELSE '{}' END
  );
END $$;

-- distinct_values guesses how many values a column has. It is infinite for a key.
CREATE OR REPLACE FUNCTION redis_cache_reads.distinct_values(table_id oid, column_name name)
RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT CASE
      WHEN bool_or(i.indisunique AND i.indnkeyatts = 1) THEN 'infinity'
      WHEN max(s.n_distinct) < 0 THEN -max(s.n_distinct * c.reltuples) -- a share of the rows
      ELSE coalesce(max(s.n_distinct), CASE WHEN count(i.indrelid) > 0 THEN 100 ELSE 1 END)
    END
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = column_name
    LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indkey[0] = a.attnum
    LEFT JOIN LATERAL (
      SELECT n_distinct FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname AND attname = a.attname
      LIMIT 1
    ) AS s ON true
    WHERE c.oid = table_id
  );
END $$;

-- rows_of names the rows that a scan's filter lets through, or is NULL for all. Any one equality of the filter
-- would be right, so it takes the one that names the fewest rows.
CREATE OR REPLACE FUNCTION redis_cache_reads.rows_of(scan jsonb, types regtype[]) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    SELECT jsonb_build_object('column', column_name) || named
    FROM unnest(conjuncts(scan->>'Filter')) AS conjunct
    JOIN comparable_columns(scan) ON other_side(conjunct, operand) IS NOT NULL
    CROSS JOIN values_in(other_side(conjunct, operand), column_type, types) AS named
    WHERE named IS NOT NULL
    ORDER BY distinct_values(table_of(scan), column_name) DESC, column_name
    LIMIT 1
  );
END $$;

---- 4. Joins: a scan that must match another's column reads only the rows with that column's values ----

-- scans_below lists the scans whose rows reach a step one by one. Past a LIMIT or an aggregate, a row that the step
-- drops could still change other rows.
CREATE OR REPLACE FUNCTION redis_cache_reads.scans_below(step jsonb) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
BEGIN
  IF step->>'Node Type' = 'Seq Scan' THEN
    RETURN NEXT step;
  ELSIF step->>'Node Type' IN ('Hash', 'Sort', 'Materialize', 'Hash Join', 'Merge Join', 'Nested Loop') THEN
    RETURN QUERY
    SELECT scan FROM jsonb_array_elements(step->'Plans') AS child, scans_below(child) AS scan
    WHERE NOT child ? 'Subplan Name';
  END IF;
END $$;

-- conditions_on_scans pairs each scan with the conditions that its rows must meet to have any effect: its own
-- filter, and the condition of each join above it that drops the rows of its side which have no match.
CREATE OR REPLACE FUNCTION redis_cache_reads.conditions_on_scans(plan jsonb)
RETURNS TABLE (scan jsonb, condition text) LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
  SELECT node, node->>'Filter' FROM nodes(plan) WHERE node->>'Node Type' = 'Seq Scan' AND node ? 'Filter'
  UNION ALL
  SELECT below, coalesce(node->>'Hash Cond', node->>'Merge Cond', node->>'Join Filter')
  FROM nodes(plan), jsonb_array_elements(node->'Plans') AS side, scans_below(side) AS below
  WHERE (node->>'Join Type', side->>'Parent Relationship') IN (
    ('Inner', 'Inner'), ('Inner', 'Outer'),
    ('Semi', 'Inner'), ('Semi', 'Outer'),
    ('Right Semi', 'Inner'), ('Right Semi', 'Outer'),
    ('Left', 'Inner'), ('Anti', 'Inner'),
    ('Right', 'Outer'), ('Right Anti', 'Outer')
  );
END $$;

-- leads_an_index says whether the rows with one value of a column can be found without a scan of their table.
CREATE OR REPLACE FUNCTION redis_cache_reads.leads_an_index(table_id oid, column_name name)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
    WHERE i.indrelid = table_id AND a.attname = column_name AND i.indisvalid AND i.indpred IS NULL
  );
END $$;

-- joins lists the equalities between a column of one scan, the target, and a column of another, the source.
-- The caller must be able to read the source itself, and see all its rows.
CREATE OR REPLACE FUNCTION redis_cache_reads.joins(plan jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  -- Above a union, EXPLAIN prints the first branch's column for those of all branches.
  IF EXISTS (SELECT FROM nodes(plan) WHERE node->>'Node Type' ~ 'Append|SetOp|Recursive') THEN
    RETURN '[]';
  END IF;
  RETURN (
    WITH columns AS MATERIALIZED (
      SELECT node->>'Alias' AS alias, table_id, comparable.*
      FROM nodes(plan), table_of(node) AS table_id, comparable_columns(node) AS comparable
      WHERE node->>'Node Type' = 'Seq Scan'
    ), equalities AS MATERIALIZED (
      SELECT target.*, other_side(conjunct, target.operand) AS other
      FROM conditions_on_scans(plan), unnest(conjuncts(condition)) AS conjunct, columns AS target
      WHERE target.alias = scan->>'Alias' AND other_side(conjunct, target.operand) IS NOT NULL
    )
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'target', target.alias,
      'target_column', target.column_name,
      'is_key', distinct_values(target.table_id, target.column_name) = 'infinity',
      'source', source.alias,
      'source_id', source.table_id,
      'source_bytes', pg_relation_size(source.table_id),
      'select', format('SELECT %I FROM ONLY %s', source.column_name, source.table_id::regclass)
    )), '[]')
    FROM equalities AS target
    JOIN columns AS source ON source.operand = target.other AND source.column_type = target.column_type
    JOIN pg_class c ON c.oid = source.table_id
    WHERE source.alias <> target.alias
      AND NOT c.relrowsecurity
      AND has_schema_privilege(c.relnamespace, 'USAGE')
      AND has_table_privilege(c.oid, 'SELECT')
  );
END $$;

-- follow_joins narrows the scans that would count whole. Each gets a query, "join", for the values that its source
-- holds. The source is narrowed itself, or else is tiny and joined to a key of the target. That query runs with each
-- request and has only one of the statement's conditions, so a source of over 1 MiB needs an index for it.
CREATE OR REPLACE FUNCTION redis_cache_reads.follow_joins(reads jsonb, joins jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  chosen jsonb;
  source jsonb;
  query  text;
  -- A source stays as it is: narrowed by its own target, each of the two would rest on the other.
  sources text[] := '{}';
BEGIN
  LOOP
    SELECT candidate INTO chosen
    FROM jsonb_array_elements(joins) AS candidate,
      LATERAL (SELECT reads->(candidate->>'source') ? 'column') AS source_is(narrowed)
    WHERE NOT reads->(candidate->>'target') ? 'column'
      AND candidate->>'target' <> ALL (sources)
      AND (narrowed OR (candidate->>'is_key')::boolean AND (candidate->>'source_bytes')::bigint <= 16384)
      AND ((candidate->>'source_bytes')::bigint <= 1048576
        OR leads_an_index((candidate->>'source_id')::oid, (reads->(candidate->>'source')->>'column')::name))
    ORDER BY narrowed DESC, candidate->'is_key' DESC, candidate->'source_bytes', candidate
    LIMIT 1;
    EXIT WHEN NOT FOUND;

    source := reads->(chosen->>'source');
    query := (chosen->>'select') || CASE
      WHEN source ? 'join' THEN format(' WHERE %I IN (%s)', source->>'column', source->>'join')
      WHEN source ? 'column' THEN format(' WHERE %I = ANY ($1::%s[])',
        source->>'column', replace(source->>'type', 'integer', 'bigint'))
      ELSE ''
    END;
    reads := jsonb_set(reads, ARRAY[chosen->>'target'], source || jsonb_build_object(
      'table', reads->(chosen->>'target')->'table',
      'column', chosen->'target_column',
      'join', query
    ));
    sources := sources || (chosen->>'source');
  END LOOP;
  RETURN reads;
END $$;

---- 5. The answer ----

-- reads_of says what each scan of a plan reads, by the scan's alias. A partition goes by its root's name.
-- What EXPLAIN prints is no stable interface, so a version that was not tested names whole tables.
CREATE OR REPLACE FUNCTION redis_cache_reads.reads_of(plan jsonb, types regtype[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  is_tested constant boolean := current_setting('server_version_num')::int / 10000 BETWEEN 14 AND 18;
  scan   record;
  narrow jsonb;
  reads  jsonb := '{}';
BEGIN
  FOR scan IN
    SELECT node, in_looped_subplan, (
      SELECT relname FROM pg_class WHERE oid = coalesce(pg_partition_root(table_id), table_id)
    ) AS table_name
    FROM nodes(plan), table_of(node) AS table_id
    WHERE node ? 'Relation Name'
  LOOP
    narrow := CASE WHEN is_tested AND scan.node->>'Node Type' = 'Seq Scan'
      THEN rows_of(scan.node, trusted_types(plan, types, scan.in_looped_subplan))
    END;
    reads := reads || jsonb_build_object(
      scan.node->>'Alias', jsonb_build_object('table', scan.table_name) || coalesce(narrow, '{}'));
  END LOOP;
  IF is_tested AND jsonb_path_exists(reads, '$.* ? (!exists(@.column))') AND plan ? 'Plans' THEN
    reads := follow_joins(reads, joins(plan));
  END IF;
  RETURN reads;
END $$;

-- answer has a search_path of its own, so that no object of the application can stand in for one of these.
CREATE OR REPLACE FUNCTION redis_cache_reads.answer(statement text, plan jsonb, types regtype[])
RETURNS jsonb LANGUAGE plpgsql
SET search_path = pg_catalog, redis_cache_reads, pg_temp
SET jit = off
AS $$
DECLARE
  printed constant text := (
    SELECT string_agg(string #>> '{}', ', ') FROM jsonb_path_query(plan, 'strict $.** ? (@.type() == "string")') string
  );
  why constant text := coalesce(
    why_step_is_not_in_log(plan),
    why_calls_hide_reads(with_definitions(statement) || E'\n' || printed)
  );
BEGIN
  IF why IS NOT NULL THEN
    RETURN jsonb_build_object('everything', why);
  END IF;
  RETURN jsonb_build_object(
    'parameters', cardinality(types),
    'reads', (SELECT coalesce(jsonb_agg(DISTINCT value), '[]') FROM jsonb_each(reads_of(plan, types)))
  );
END $$;

CREATE OR REPLACE FUNCTION public.redis_cache_reads(statement text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  why constant text := redis_cache_reads.why_not_planned(statement);
  planned record;
BEGIN
  IF why IS NOT NULL THEN
    RETURN jsonb_build_object('everything', why);
  END IF;
  planned := redis_cache_reads.generic_plan(statement);
  RETURN redis_cache_reads.answer(statement, planned.plan, planned.types);
EXCEPTION WHEN OTHERS THEN
  RETURN jsonb_build_object('everything', 'error: ' || SQLERRM);
END $$;

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA redis_cache_reads TO PUBLIC;
GRANT EXECUTE ON FUNCTION public.redis_cache_reads(text) TO PUBLIC;
