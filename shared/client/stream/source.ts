import type { StatusView } from "../status/view";

export type Link =
  | { state: "connecting" | "live" }
  /** `retrying` goes on by itself. `stopped` waits for a person. */
  | { state: "retrying" | "stopped"; problem: string; cause?: Cause };

/** The problems that have a way round: observing from this machine, or reading Events. */
export type Cause = "no-agent" | "forbidden";

/** Where status comes from. */
export interface Source {
  /** What a person calls the other end: a context, or an address. */
  readonly place: string;
  readonly link: Link;
  readonly view: StatusView | undefined;
  /** Called once. It goes on until `signal` aborts, and never calls `changed` before it has returned. */
  follow(changed: () => void, signal: AbortSignal): void;
}

export function causeOf(link: Link): Cause | undefined {
  return "cause" in link ? link.cause : undefined;
}
