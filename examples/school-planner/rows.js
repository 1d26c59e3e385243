// @ts-check
import { Router } from "express";
import { signal } from "./signals.js";

/**
 * A piece of homework or an event. Without an accountId it is for the whole class.
 * @typedef {{classId?: number, accountId: number | null, isPinned: boolean} & Record<string, unknown>} Row
 */

/**
 * Serves a list that mixes a class's rows with the viewer's own.
 * @param {string} id the member that numbers the rows
 * @param {string[]} dates the members to sort by, after pinned rows and before the id
 * @returns {Router}
 */
export function rowsRouter(id, dates) {
  /** @type {Row[]} */
  const rows = [];
  let lastId = 0;

  /** @type {(req: import("express").Request) => Row[]} */
  const visible = ({ session }) =>
    rows.filter(
      (row) =>
        row.classId === session.classId && (row.accountId === null || row.accountId === session.account?.accountId),
    );

  /** @type {(a: Row, b: Row) => number} */
  const order = (a, b) =>
    Number(b.isPinned) - Number(a.isPinned) ||
    [...dates, id].reduce((result, member) => result || Number(a[member]) - Number(b[member]), 0);

  /** @type {(change: (row: Row, body: Record<string, unknown>) => void) => import("express").RequestHandler} */
  const edit = (change) => async (req, res) => {
    const row = visible(req).find((candidate) => String(candidate[id]) === req.params.id);
    if (!row) return void res.sendStatus(404);
    change(row, req.body ?? {});
    await signal(req);
    res.json(row);
  };

  return Router()
    .get("/", (req, res) => void res.json(visible(req).sort(order)))
    .post("/", async (req, res) => {
      const { classId, account } = req.session;
      const body = req.body ?? {};
      if (body.personal && !account) return void res.sendStatus(403);
      /** @type {Row} */
      const row = {
        [id]: ++lastId,
        classId,
        accountId: body.personal && account ? account.accountId : null,
        isPinned: false,
        title: String(body.title ?? ""),
        ...Object.fromEntries(dates.map((date) => [date, Number(body[date]) || 0])),
      };
      rows.push(row);
      await signal(req);
      res.status(201).json(row);
    })
    .patch(
      "/:id",
      edit((row, body) => void (row.isPinned = Boolean(body.isPinned))),
    )
    .delete(
      "/:id",
      edit((row) => void rows.splice(rows.indexOf(row), 1)),
    );
}
