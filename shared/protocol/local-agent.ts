import type { Login } from "../kube/login/credentials";
import type { ObjectRef } from "../kube/objects";

// What a client and the agent that it runs for itself say to each other, over the child's IPC channel.
// Both are of one release, and nobody else can write there.

/** `server` is the only one that it may be sent to. */
export type LentLogin = Omit<Login, "proxy"> & { server: string };

export type ToLocalAgent =
  | { type: "login"; login: LentLogin }
  /** With no object, it is for every watcher. */
  | { type: "resync"; object?: ObjectRef; token: string };

export type FromLocalAgent =
  /** It has none yet, or the cluster has refused the last. */
  | { type: "needs-login" }
  /** The stream is on this port of the loopback, for whoever shows `key`. */
  | { type: "listening"; port: number; key: string };
