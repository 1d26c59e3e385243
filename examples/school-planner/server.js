// @ts-check
// The backend of the school planner example. Redis holds its sessions; it has no cache code.
import { RedisStore } from "connect-redis";
import express from "express";
import session from "express-session";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "redis";
import { rowsRouter } from "./rows.js";
import { listen } from "./signals.js";

const { BACKEND_PORT, REDIS_PORT, SESSION_SECRET, OLD_SESSION_SECRET } = process.env;
if (!SESSION_SECRET) throw new Error("set SESSION_SECRET");

const classes = new Set([5, 6]);
const accounts = new Set([11, 12, 13]);
const schools = ["north", "south"];
/** @type {Map<number | undefined, unknown>} */
const eventStyles = new Map();
let uploads = 0;
let outsideServiceWorks = true;

const redis = createClient({ url: `redis://127.0.0.1:${REDIS_PORT}` });
redis.on("error", (/** @type {Error} */ error) => console.error("redis:", error.message));
await redis.connect();

const app = express();
app.use(express.json());
app.use(
  session({
    name: "UserLogin",
    // The first secret signs; all of them verify.
    secret: OLD_SESSION_SECRET ? [SESSION_SECRET, OLD_SESSION_SECRET] : SESSION_SECRET,
    store: new RedisStore({ client: redis, prefix: "sess:" }),
    resave: false,
    saveUninitialized: false,
    cookie: { maxAge: 24 * 60 * 60 * 1000, sameSite: "lax" },
  }),
);

// An example has no passwords. Without an accountId the viewer is a guest of the class.
app.post("/login", (req, res, next) => {
  const { classId, accountId } = req.body ?? {};
  if (!classes.has(classId) || (accountId && !accounts.has(accountId))) return void res.sendStatus(401);
  req.session.regenerate((error) => {
    if (error) return next(error);
    req.session.classId = classId;
    if (accountId) req.session.account = { accountId };
    res.json({ classId, accountId });
  });
});
app.post("/logout", (req, res, next) => {
  req.session.destroy((error) => (error ? next(error) : res.sendStatus(204)));
});

/** @type {(known: Set<number>) => express.RequestHandler} */
const exists = (known) => (req, res) => {
  const id = Number(req.params.id);
  res.status(known.has(id) ? 200 : 401).json({ id, exists: known.has(id) });
};
app.get("/internal/classes/:id", exists(classes));
app.get("/internal/accounts/:id", exists(accounts));
app.get("/internal/schools", (_req, res) => void res.json(schools.map((login) => ({ login }))));

// That the class and the account still exist is for the gates in the Caddyfile to check.
app.use("/api", (req, res, next) => (req.session.classId ? next() : void res.sendStatus(401)));
app.get("/api/events/types/styles", (req, res) => void res.json(eventStyles.get(req.session.classId) ?? {}));
app.put("/api/events/types", (req, res) => {
  eventStyles.set(req.session.classId, req.body);
  res.sendStatus(204);
});
app.get("/api/signals", listen);
app.use("/api/homework", rowsRouter("homeworkId", ["submissionDate"]));
app.use("/api/events", rowsRouter("eventId", ["startDate", "endDate"]));
app.post("/api/uploads", (_req, res) => void res.status(201).json({ uploadId: ++uploads }));
app.delete("/api/account", ({ session: { account } }, res) => {
  res.sendStatus(account && accounts.delete(account.accountId) ? 204 : 403);
});
app.delete("/api/classes", ({ session: { account, classId } }, res) => {
  res.sendStatus(account && classId && classes.delete(classId) ? 204 : 403);
});

// Stands in for a slow outside service that reports failure with a 200.
app.get("/substitutions", async (req, res) => {
  await sleep(300);
  const works = outsideServiceWorks && schools.includes(String(req.query.school));
  res.json({ data: works ? [{ school: req.query.school, lesson: 3, room: "B12" }] : "No data" });
});
app.put("/internal/outside-service", (req, res) => {
  outsideServiceWorks = Boolean(req.body?.works);
  res.sendStatus(204);
});

app.get("/stats", (_req, res) => void res.json({ classes: classes.size, accounts: accounts.size }));

app.listen(Number(BACKEND_PORT), "127.0.0.1", (error) => {
  if (error) throw error;
});
