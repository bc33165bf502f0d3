import { pushFairly } from "../util/fair-list";
import { RecentActivity } from "./activity";
import { FindingIndex } from "./finding-index";
import type { Finding } from "./findings";
import { type AgentInfo, type Message, ProtocolError, type ResyncAnswer, type Snapshot } from "./messages";
import type { Rates } from "./rates";
import { mayBeBehind, type WatcherStatus } from "./watchers";

/** How many resync answers the agent and a client keep, so that a client that reconnects still gets its own. */
export const KEPT_RESYNC_ANSWERS = 100;

/** The latest of both. Many answers for one namespace do not push out one that another is waiting for. */
export function withAnswers(kept: readonly ResyncAnswer[], added: readonly ResyncAnswer[]): ResyncAnswer[] {
  const answers = [...kept];
  for (const answer of added)
    pushFairly(answers, answer, KEPT_RESYNC_ANSWERS, ({ object }) => object.namespace);
  return answers;
}

/** A client's copy of the agent's status, kept current by applying the stream's messages in order. */
export class AgentStatus {
  agent: AgentInfo;
  rates: Rates;
  resyncs: readonly ResyncAnswer[];
  /** The agent's clock at its last message. */
  at: string;
  readonly activity = new RecentActivity();
  readonly findings = new FindingIndex();
  readonly watchers = new Map<string, WatcherStatus>();
  #seq: number;

  constructor(snapshot: Omit<Snapshot, "v" | "type"> & { agent: AgentInfo }) {
    this.agent = snapshot.agent;
    this.rates = snapshot.rates;
    this.resyncs = snapshot.resyncs;
    this.at = snapshot.at;
    this.#seq = snapshot.seq;
    for (const finding of snapshot.findings) this.findings.set(finding);
    for (const activity of snapshot.activity ?? []) this.activity.add(activity);
    for (const watcher of snapshot.watchers) this.watchers.set(watcher.id, watcher);
  }

  /** Throws if a message was missed. The caller must then connect again, to get a new snapshot. */
  apply(message: Exclude<Message, Snapshot>): void {
    if (message.seq !== this.#seq + 1) {
      throw new ProtocolError(`The stream jumped from message ${this.#seq} to ${message.seq}.`);
    }
    this.#seq = message.seq;
    this.at = message.at;
    if (message.type === "heartbeat") return;

    this.agent = message.agent ?? this.agent;
    this.rates = message.rates ?? this.rates;
    for (const id of message.removedFindings ?? []) this.findings.delete(id);
    for (const finding of message.findings ?? []) this.findings.set(finding);
    for (const id of message.removedWatchers ?? []) this.watchers.delete(id);
    for (const watcher of message.watchers ?? []) this.watchers.set(watcher.id, watcher);
    for (const activity of message.activity ?? []) this.activity.add(activity);
    if (message.resyncs) this.resyncs = withAnswers(this.resyncs, message.resyncs);
  }

  findingsOn(object: Finding["object"]): Finding[] {
    return this.findings.findingsOn(object);
  }

  /** The finding's watchers whose view may be behind. If there are any, the finding may be out of date. */
  staleWatchersUnder(finding: Finding): WatcherStatus[] {
    return finding.watchers.flatMap((id) => this.watchers.get(id) ?? []).filter(mayBeBehind);
  }
}
