// GET /MODE?steps=[[SQL, PARAMETERS], ...] runs the steps in one of the ways that applications do.
import http from 'node:http';
import { createRequire } from 'node:module';
import compression from 'compression';
import express from 'express';

const require = createRequire(import.meta.url);
const pg = process.env.LOAD_AS === 'import' ? (await import('pg')).default : require('pg');
const connectionString = process.env.DATABASE_URL;
const pool = new pg.Pool({ connectionString, max: 5 });
const worker = new pg.Pool({ connectionString, max: 1, idleTimeoutMillis: 0 });
const knex = require('knex')({ client: 'pg', connection: connectionString, pool: { min: 0, max: 5 } });

async function inTurn(client, steps) {
	let rows = [];
	for (const [text, values] of steps) ({ rows } = await client.query(text, values));
	return rows;
}

async function onOwnConnection(steps) {
	const client = new pg.Client({ connectionString });
	await client.connect();
	return inTurn(client, steps).finally(() => client.end());
}

// Jobs run in a context that no request made.
const jobs = [];
setInterval(() => jobs.splice(0).forEach((job) => job()), 5);

let arrived = [];
function twentyTogether() {
	return new Promise((resolve) => {
		if (arrived.push(resolve) === 20) arrived.splice(0).forEach((go) => go());
	});
}

// The last request of a batch runs the steps of all.
const batch = [];
function batched(steps) {
	return new Promise((resolve) => {
		if (batch.push(() => inTurn(pool, steps).then(resolve)) === 20) batch.splice(0).forEach((run) => run());
	});
}

let shared;

const modes = {
	plain: (steps) => inTurn(pool, steps),
	session: onOwnConnection,
	worker: (steps) => inTurn(worker, steps),
	callback: ([[text, values]]) =>
		new Promise((resolve) => pool.query({ text, values }, (_, { rows }) => resolve(rows))),
	orm: (steps) => knex.transaction((trx) => trx('a').select('id').where({ id: steps[0][1][0] })),
	async unawaited(steps) {
		const client = await pool.connect();
		const results = await Promise.all(steps.map(([text, values]) => client.query(text, values)));
		client.release();
		return results.at(-1).rows;
	},
	async background([first, ...rest]) {
		await inTurn(pool, [first]);
		return new Promise((resolve) => jobs.push(() => inTurn(pool, rest).then(resolve)));
	},
	share: (steps) => (shared = new Promise((resolve) => jobs.push(() => inTurn(pool, steps).then(resolve)))),
	join: (steps) => inTurn(pool, steps).then(() => shared),
	async reused([[text, values]]) {
		const client = await pool.connect();
		const config = { text, values };
		const result = client.query(config);
		[config.text, values[0]] = ['select 0', 0];
		return (await result.finally(() => client.release())).rows;
	},
	async together([first, ...rest]) {
		await inTurn(pool, [first]);
		await twentyTogether();
		return inTurn(pool, rest);
	},
	async batched([first, ...rest]) {
		await inTurn(pool, [first]);
		return batched(rest);
	},
};

const app = express().use(compression({ threshold: 0 }));
app.get('/compressed', async (request, response) => response.json(await inTurn(pool, JSON.parse(request.query.steps))));

http.createServer(async (request, response) => {
	const url = new URL(request.url, 'http://localhost');
	const mode = url.pathname.slice(1);
	if (mode === 'compressed') return app(request, response);
	if (mode === 'streamed') response.write(' ');
	try {
		const rows = await (modes[mode] ?? modes.plain)(JSON.parse(url.searchParams.get('steps')));
		if (mode === 'head-first') response.writeHead(200, { 'Content-Type': 'application/json' });
		response.end(JSON.stringify(rows.map(Object.values)));
	} catch (error) {
		response.statusCode = 500;
		response.end(error.message);
	}
}).listen(process.env.PORT, '127.0.0.1');
