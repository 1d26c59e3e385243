// @ts-check
import { setTimeout as sleep } from "node:timers/promises";

/** @type {Set<import("express").Response>} */
const listeners = new Set();

/**
 * Streams an event to a class's clients whenever one of its lists changes.
 * @param {import("express").Request} _req
 * @param {import("express").Response} res
 * @returns {void}
 */
export function listen(_req, res) {
  res.type("text/event-stream").flushHeaders();
  listeners.add(res);
  res.on("close", () => listeners.delete(res));
}

/**
 * Tells the writer's class to fetch the list again. The write is answered only later.
 * @param {import("express").Request} write
 * @returns {Promise<void>}
 */
export async function signal(write) {
  for (const listener of listeners) {
    if (listener.req.session.classId === write.session.classId) listener.write(`data: ${write.baseUrl}\n\n`);
  }
  await sleep(100); // stands in for sending push messages
}
