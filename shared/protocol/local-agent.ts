import type { Login } from "../kube/login/credentials";
import type { ObjectRef } from "../kube/objects";

// The messages between a client and the agent that it runs as its child, on the IPC channel. They are not
// validated, because both sides are of one release and no other process can write there.

/** The client's credentials. The agent may send them only to `server`. */
export type LentLogin = Login & { server: string };

export type ToLocalAgent =
  | { type: "login"; login: LentLogin }
  /** With no object, every watcher lists again. */
  | { type: "resync"; object?: ObjectRef; token: string };

export type FromLocalAgent =
  /** The agent has no login yet, or the cluster has refused the last one. */
  | { type: "needs-login" }
  /** The stream is on this loopback port. A client must send `key` as a bearer token. */
  | { type: "listening"; port: number; key: string };
