// An existing application, with a login in front of /tower and its own WebSocket server.
import express, { type NextFunction, type Request, type Response } from "express";
import { WebSocketServer } from "ws";

function requireLogin({ headers }: Request, response: Response, next: NextFunction): void {
  const isKnown = headers.cookie === "session=v1sitor" || headers.authorization === "Bearer v1sitor";
  // It responds asynchronously, as a session store would.
  setImmediate(() => isKnown ? next() : response.status(403).send("Log in"));
}

export const app = express().use("/tower", requireLogin, express.static("dist"));
export const sockets = new WebSocketServer({ noServer: true }).on(
  "connection",
  (socket) => socket.send("the app's own"),
);
