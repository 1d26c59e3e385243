// Tells redis_cache which tables and rows each response of a Node.js application read.
//
//   node --require ./cache-reads.cjs app.js
//
// To a request that has the header Want-Cache-Reads, it adds the header Cache-Reads. In any doubt that says *, which
// means everything. It covers whatever uses the package pg, and needs the SQL function that
// `caddy redis-cache postgres check` prints.
//
// A query can run in the wrong request's context, as under a batcher that requests share. So each query counts for
// each open request, unless the environment has CACHE_READS=exact.
'use strict';

const { AsyncLocalStorage, AsyncResource } = require('node:async_hooks');
const { createHash } = require('node:crypto');
const http = require('node:http');
const https = require('node:https');
const Module = require('node:module');

const IS_EXACT = process.env.CACHE_READS === 'exact';

const MAX_STATEMENT = 64 * 1024; // characters; a longer statement means everything
const MAX_REMEMBERED = 8 * 1024 * 1024; // characters, of all remembered statements and their analyses
const MAX_VALUES = 100; // of one column; more mean its whole table
const MAX_HEADER = 4000; // bytes, which the usual proxies let through

const COMMENTS = String.raw`(?:\s|/\*(?:[^*]|\*(?!/))*\*/|--[^\n]*\n)*`;
const IS_A_QUERY = new RegExp(String.raw`^${COMMENTS}(?:\(|(?:select|with|values|table)\b)`, 'i');
const READS_NOTHING = /^\s*(?:begin|start|commit|end|rollback|savepoint|release|set|show)\b[^;]*(?:;\s*)?$/i;
// Comments are skipped only at the start: after each semicolon, that would take quadratic time on a user's text.
const SETS_A_SETTING = new RegExp(String.raw`(?:^${COMMENTS}|;\s*)(?:re)?set\b|\bset_config\b`, 'i');
const GIVES_NAMES_MEANING = /\b(?:role|search_path|schema|session.authorization|row_security)\b/i;
const INTEGER = /^-?[0-9]{1,18}$/;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/**
 * One item of the SQL function's answer: a table, or its rows whose column has one of some values.
 * @typedef {object} Read
 * @property {string} table
 * @property {string} [column]
 * @property {string} [type]
 * @property {string[]} [constants]
 * @property {number[]} [parameters]
 * @property {number[]} [arrays]
 * @property {string} [join]
 */
/** @typedef {{everything?: string, reads: Read[]}} Analysis The SQL function's answer. */
/** @typedef {{table: string, column?: string, hashes?: string[]}} Rows What a scan read; with no hashes, its table. */

// ---- The read set of one request ----

/** @param {string} name */
const encoded = (name) =>
	encodeURIComponent(name).replace(/[!'()*.]/g, (char) => '%' + char.charCodeAt(0).toString(16).toUpperCase());

/** What one request has read so far. */
class ReadSet {
	isOpen = true;
	isEverything = false;
	hasQueried = false;
	/** @type {Set<string>} */
	tables = new Set();
	/** @type {Map<string, Map<string, Set<string>>>} By table and column. */
	hashes = new Map();

	/** @param {string} version Of the database's schema, as the cache sent it. */
	constructor(version) {
		this.version = version;
	}

	/** @param {Rows} rows */
	add({ table, column, hashes }) {
		if (!column || !hashes) return this.widen(table);
		if (hashes.length === 0 || this.isEverything || this.tables.has(table)) return;
		const columns = this.hashes.get(table) ?? new Map();
		const known = columns.get(column) ?? new Set();
		this.hashes.set(table, columns.set(column, known));
		for (const hash of hashes) known.add(hash);
		if (known.size > MAX_VALUES) this.widen(table);
	}

	/** @param {string} table */
	widen(table) {
		this.tables.add(table);
		this.hashes.delete(table);
	}

	/** The value of Cache-Reads. While it is too long, the table with the most values counts whole. */
	header() {
		if (this.isEverything || !this.hasQueried) return '*';
		let text = this.spell();
		while (text.length > MAX_HEADER && this.hashes.size > 0) {
			const sizes = [...this.hashes].map(([table, columns]) => ({
				table,
				size: [...columns.values()].reduce((sum, hashes) => sum + hashes.size, 0),
			}));
			this.widen(sizes.reduce((a, b) => (b.size > a.size ? b : a)).table);
			text = this.spell();
		}
		return text && text.length <= MAX_HEADER ? text : '*';
	}

	spell() {
		const items = [...this.tables].map(encoded);
		for (const [table, columns] of this.hashes) {
			for (const [column, hashes] of columns) {
				items.push(`${encoded(table)}:${encoded(column)}=${[...hashes].sort().join('.')}`);
			}
		}
		return items.sort().join(', ');
	}
}

/** @type {AsyncLocalStorage<ReadSet | undefined>} */
const current = new AsyncLocalStorage();
/** @type {Set<ReadSet>} Of the requests that asked. */
const openReadSets = new Set();

/**
 * The read sets that a query counts for now. One that belongs to no request may serve any open request.
 * @param {ReadSet | undefined} own Of the request in whose context the query was sent.
 */
function readers(own) {
	if (!IS_EXACT || !own?.isOpen) return [...openReadSets];
	return own.isEverything ? [] : [own];
}

// ---- What a statement reads ----

/** The analyses that were used last, up to a total size. */
class Analyses {
	/** @type {Map<string, {analysis: Analysis, size: number}>} The least recently used first. */
	byKey = new Map();
	size = 0;

	/**
	 * @param {string} key
	 * @param {() => Promise<string>} ask
	 */
	async get(key, ask) {
		let entry = this.byKey.get(key);
		if (!entry) {
			const answer = await ask();
			entry = { analysis: JSON.parse(answer), size: key.length + answer.length };
		}
		this.forget(key);
		this.byKey.set(key, entry);
		this.size += entry.size;
		for (const oldest of this.byKey.keys()) {
			if (this.size <= MAX_REMEMBERED) break;
			this.forget(oldest);
		}
		return entry.analysis;
	}

	/** @param {string} key */
	forget(key) {
		this.size -= this.byKey.get(key)?.size ?? 0;
		this.byKey.delete(key);
	}
}

const analyses = new Analyses();

const CONTEXT_QUERY = `
	SELECT concat_ws(' ', inet_server_addr(), inet_server_port(), current_database(), current_user,
		current_schemas(true))
	WHERE has_function_privilege(to_regprocedure('public.redis_cache_reads(text)'), 'EXECUTE')
		AND has_schema_privilege('public', 'USAGE')`;

/** The application's own type parsers must not change what the adapter reads. */
const AS_TEXT = { getTypeParser: () => String };

/**
 * A value as Postgres spells it in a column of that type, or undefined if that is not certain.
 * @param {unknown} value
 * @param {string | undefined} type
 */
function spelled(value, type) {
	if (typeof value !== 'string' && typeof value !== 'bigint' && !Number.isSafeInteger(value)) return undefined;
	const text = String(value);
	if (type === 'integer') return INTEGER.test(text) ? String(BigInt(text)) : undefined;
	if (type === 'uuid') return UUID.test(text) ? text.toLowerCase() : undefined;
	return text;
}

/**
 * @param {Read} read
 * @param {unknown[]} given The statement's parameters.
 */
function valuesOf({ type, constants = [], parameters = [], arrays = [] }, given) {
	if (!arrays.every((number) => Array.isArray(given[number - 1]))) return undefined;
	const values = [...parameters.map((number) => given[number - 1]), ...arrays.flatMap((number) => given[number - 1])]
		.filter((value) => value !== null && value !== undefined)
		.map((value) => spelled(value, type));
	const certain = values.filter((value) => value !== undefined);
	return certain.length === values.length && values.length <= MAX_VALUES ? [...constants, ...certain] : undefined;
}

/** @param {string} value */
const hashOf = (value) => createHash('sha256').update(value).digest('hex').slice(0, 8);

/** What the adapter keeps for one client of pg. */
class Connection {
	inTransaction = false;
	/** Set for good once the application has set a role or a search_path. */
	isChanged = false;
	/** Set while a function may have done so unseen, for no longer than the transaction. */
	isUnsure = false;
	/** @type {Promise<unknown> | undefined} The last statement that waits for an analysis, its own or an earlier one. */
	waiting;
	/** @type {{version: string, context: string | null | undefined} | undefined} */
	known;

	/**
	 * @param {(...args: any[]) => Promise<{rows: (string | null)[][]}>} query The client's own, unwatched.
	 * @param {() => boolean} isBusy Whether the client has statements that are not answered yet.
	 */
	constructor(query, isBusy) {
		this.query = query;
		this.isBusy = isBusy;
	}

	/** Notes a statement that the adapter does not understand, and that may therefore set a role or a search_path. */
	doubt() {
		if (this.known && !this.known.context) return; // without the SQL function, each answer is * anyway
		this.isUnsure = true;
		this.known = undefined;
	}

	/** @param {string} status The server's, after each statement. */
	noteStatus(status) {
		this.inTransaction = status !== 'I';
		if (this.isUnsure && !this.inTransaction) {
			this.isUnsure = false;
			this.known = undefined;
		}
	}

	/**
	 * Runs a query of the adapter's own. A savepoint keeps its failure from ending the application's transaction.
	 * @param {string} text
	 * @param {unknown[]} [values]
	 */
	async ask(text, values) {
		if (this.isBusy()) await this.query({ text: '' }); // a BEGIN or a COMMIT may still be on its way
		const { inTransaction } = this;
		if (inTransaction) await this.query({ text: 'SAVEPOINT cache_reads' });
		try {
			const { rows } = await this.query({ text, values, rowMode: 'array', types: AS_TEXT });
			return rows.map((row) => row[0]);
		} catch (error) {
			if (inTransaction) await this.query({ text: 'ROLLBACK TO SAVEPOINT cache_reads' });
			throw error;
		} finally {
			if (inTransaction) await this.query({ text: 'RELEASE SAVEPOINT cache_reads' });
		}
	}

	/**
	 * All that gives a statement's names their meaning on this connection.
	 * @param {string} version
	 */
	async context(version) {
		if (this.known?.version !== version) {
			this.known = { version, context: (await this.ask(CONTEXT_QUERY))[0] };
		}
		if (!this.known.context) throw new Error('the SQL function is missing');
		return `${version} ${this.known.context}`;
	}

	/**
	 * @param {string} text
	 * @param {unknown[]} parameters
	 * @param {string} version
	 */
	async readsOf(text, parameters, version) {
		const analyze = async () => String(await this.ask('SELECT public.redis_cache_reads($1)', [text]));
		const analysis = await analyses.get(`${await this.context(version)} ${text}`, analyze);
		if (analysis.everything) throw new Error(analysis.everything);
		const scans = [];
		for (const read of analysis.reads) scans.push(await this.rowsOf(read, parameters));
		return scans;
	}

	/**
	 * @param {Read} read
	 * @param {unknown[]} parameters
	 * @returns {Promise<Rows>}
	 */
	async rowsOf(read, parameters) {
		const { table, column, join } = read;
		const values = valuesOf(read, parameters);
		if (!join || !values) return { table, column, hashes: values?.map(hashOf) };
		const joined = await this.ask(`${join} LIMIT ${MAX_VALUES + 1}`, read.type ? [values] : []);
		if (joined.length > MAX_VALUES) return { table };
		return { table, column, hashes: joined.filter((value) => value !== null).map(hashOf) };
	}
}

/** One call of client.query. */
class Statement {
	own = current.getStore();
	readsNothing = false;
	/** @type {{version: string, scans: Rows[]} | undefined} What it reads, if that is known. */
	reads;

	/**
	 * Returns the work that must be done before the statement is sent, if there is any. That work never fails.
	 * @param {Connection} connection
	 * @param {unknown} text
	 * @param {unknown[]} parameters
	 * @returns {(() => Promise<void>) | undefined}
	 */
	analysis(connection, text, parameters) {
		if (typeof text !== 'string') return undefined;
		if (SETS_A_SETTING.test(text)) {
			const words = [text, ...parameters].filter((word) => typeof word === 'string');
			connection.isChanged ||= words.some((word) => GIVES_NAMES_MEANING.test(word));
		}
		this.readsNothing = READS_NOTHING.test(text);
		const version = readers(this.own).at(-1)?.version;
		if (version === undefined || this.readsNothing) return undefined;
		if (connection.isChanged || text.length > MAX_STATEMENT || !IS_A_QUERY.test(text)) return undefined;
		return async () => {
			const scans = await connection.readsOf(text, parameters, version).catch(() => undefined);
			this.reads = scans && { version, scans };
		};
	}

	/** Counts the statement when its result arrives, since a request that has opened meanwhile may share that result. */
	count() {
		if (this.own) this.own.hasQueried = true;
		if (this.readsNothing) return;
		for (const readSet of readers(this.own)) {
			if (this.reads?.version === readSet.version) this.reads.scans.forEach((rows) => readSet.add(rows));
			else readSet.isEverything = true;
		}
	}
}

// ---- Watching pg ----

/**
 * Makes callbacks run in the caller's context, and not in that of whoever freed the connection.
 * @param {any[]} args
 */
const inThisContext = (args) => args.map((arg) => (typeof arg === 'function' ? AsyncResource.bind(arg) : arg));

/**
 * The arguments of client.query as one object. It is a copy, since the caller may reuse its own before they are sent.
 * @param {any[]} args
 */
function configOf([given, ...rest]) {
	const config = typeof given === 'string' ? { text: given } : given;
	const values = rest[0] && typeof rest[0] !== 'function' ? rest[0] : config.values;
	return {
		...config,
		name: config.name, // these may be getters of a class
		text: config.text,
		values: Array.isArray(values) ? [...values] : values,
		callback: [rest[1], rest[0], config.callback].find((arg) => typeof arg === 'function'),
	};
}

/**
 * Sends a statement after its analysis, and after each statement that came before it.
 * @param {Connection} connection
 * @param {(() => Promise<void>) | undefined} analysis
 * @param {() => any} send
 */
function sendInTurn(connection, analysis, send) {
	if (!analysis && !connection.waiting) return send();
	const turn = Promise.resolve(connection.waiting).then(analysis);
	const result = turn.then(send);
	const waiting = turn.then(() => {
		if (connection.waiting === waiting) connection.waiting = undefined;
	});
	connection.waiting = waiting;
	return result;
}

/**
 * Does the work of client.query, in each of the ways in which that is called.
 * @param {Connection} connection
 * @param {any[]} args
 */
function watchedQuery(connection, args) {
	const statement = new Statement();
	if (typeof args[0].submit === 'function') {
		statement.count(); // a cursor, or another class that speaks to the server itself
		const bound = inThisContext(args);
		sendInTurn(connection, undefined, () => {
			connection.doubt();
			connection.query(...bound);
		});
		return args[0];
	}
	const config = configOf(args);
	const { text, values, callback } = config;
	const analysis = statement.analysis(connection, text, Array.isArray(values) ? values : []);
	const send = () => {
		if (!statement.reads && !statement.readsNothing) connection.doubt();
		return connection.query(config);
	};
	if (!callback) return sendInTurn(connection, analysis, send).finally(() => statement.count());

	config.callback = AsyncResource.bind((/** @type {unknown[]} */ ...results) => {
		statement.count();
		callback(...results);
	});
	sendInTurn(connection, analysis, send)?.catch(config.callback);
	return undefined;
}

/** @param {any} Client */
function watchClient(Client) {
	const { query, connect } = Client.prototype;
	/** @type {WeakMap<object, Connection>} */
	const connections = new WeakMap();

	/** @param {any} client */
	function connectionOf(client) {
		const known = connections.get(client);
		if (known) return known;
		const connection = new Connection(query.bind(client), () => client.readyForQuery === false);
		client.connection?.prependListener('readyForQuery', (/** @type {{status: string}} */ { status }) => {
			connection.noteStatus(status);
		});
		connections.set(client, connection);
		return connection;
	}

	/** @param {any[]} args */
	Client.prototype.connect = function (...args) {
		// The socket outlives the request that opens it, and must not carry that request's context.
		const bound = inThisContext(args);
		return current.run(undefined, () => connect.apply(this, bound));
	};

	/** @param {any[]} args */
	Client.prototype.query = function (...args) {
		return args[0] ? watchedQuery(connectionOf(this), args) : query.apply(this, args);
	};
}

/** @param {any} Pool */
function watchPool(Pool) {
	const { connect } = Pool.prototype;
	/** @param {any[]} args */
	Pool.prototype.connect = function (...args) {
		return connect.apply(this, inThisContext(args));
	};
}

/** Patches what pg itself requires, which is the same whether the application requires or imports pg. */
function watchModules() {
	/** @type {Record<string, (loaded: any) => void>} */
	const watchers = { './client': watchClient, 'pg-pool': watchPool };
	const indexOfPg = /[\\/]pg[\\/]lib[\\/](native[\\/])?index\.js$/;
	const watched = new WeakSet();
	const load = Module.prototype.require;
	/** @param {string} name */
	Module.prototype.require = function (name) {
		const loaded = load.call(this, name);
		if (Object.hasOwn(watchers, name) && indexOfPg.test(this.filename) && !watched.has(loaded)) {
			watched.add(loaded);
			watchers[name](loaded);
		}
		return loaded;
	};
}

// ---- Watching HTTP ----

/**
 * Calls onEnd when the application ends a response. Middleware that compresses, or saves a session, puts its own
 * end() around ours and sends the header from there, so each such end() is wrapped too.
 * @param {http.ServerResponse} response
 * @param {() => void} onEnd
 */
function watchEnd(response, onEnd) {
	/** @param {Function} end */
	const wrapped = (end) =>
		/** @this {unknown} @param {unknown[]} args */
		function (...args) {
			onEnd();
			return end.apply(this, args);
		};
	let end = wrapped(response.end);
	Object.defineProperty(response, 'end', {
		configurable: true,
		get: () => end,
		set(next) {
			end = wrapped(next);
		},
	});
}

/**
 * Sets Cache-Reads. A header that leaves before the end of its response says *, since queries may follow it.
 * @param {http.ServerResponse & {_header?: string, _headerSent?: boolean}} response
 * @param {ReadSet} readSet
 */
function reportIn(response, readSet) {
	let isEnding = false;
	watchEnd(response, () => {
		isEnding = true;
		// After writeHead, Node keeps the header as text until the first write.
		if (response._header && response._headerSent === false) {
			const line = `\r\nCache-Reads: ${readSet.header()}\r\n`;
			response._header = response._header.replace('\r\nCache-Reads: *\r\n', line);
		}
	});
	const { writeHead } = response;
	/** @param {any} args */
	response.writeHead = function (...args) {
		// Node refuses some lists of headers once setHeader was used. No header means everything, too.
		if (!this.headersSent && !args.some(Array.isArray)) {
			this.setHeader('Cache-Reads', isEnding ? readSet.header() : '*');
		}
		return writeHead.apply(this, args);
	};
}

/** @param {any} Server */
function watchServer(Server) {
	const { emit } = Server.prototype;
	/** @param {any[]} args */
	Server.prototype.emit = function (...args) {
		const [event, request, response] = args;
		const version = event === 'request' ? request.headers['want-cache-reads'] : undefined;
		if (version === undefined && !(IS_EXACT && event === 'request')) return emit.apply(this, args);

		// A request that did not ask gets a read set too, so that its queries count for nobody else.
		const readSet = new ReadSet(version);
		readSet.isEverything = version === undefined;
		response.once('close', () => {
			readSet.isOpen = false;
			openReadSets.delete(readSet);
		});
		if (version !== undefined) {
			openReadSets.add(readSet);
			reportIn(response, readSet);
		}
		return current.run(readSet, () => {
			request.emit = AsyncResource.bind(request.emit.bind(request)); // for a body that is read by events
			return emit.apply(this, args);
		});
	};
}

watchModules();
watchServer(http.Server);
watchServer(https.Server);
