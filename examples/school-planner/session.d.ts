import "express-session";

declare module "express-session" {
  interface SessionData {
    classId: number;
    account: { accountId: number };
  }
}
