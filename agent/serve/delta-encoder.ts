import { type Activity, RecentActivity } from "../../shared/protocol/activity";
import type { Finding } from "../../shared/protocol/findings";
import {
  type AgentInfo,
  type Delta,
  type Message,
  PROTOCOL_VERSION,
  type ResyncAnswer,
} from "../../shared/protocol/messages";
import type { Rates } from "../../shared/protocol/rates";
import { withAnswers } from "../../shared/protocol/status";
import type { WatcherStatus } from "../../shared/protocol/watchers";

export interface StatusProvider {
  agent(): AgentInfo;
  finding(id: string): Finding | undefined;
  findings(): Finding[];
  watchers(): WatcherStatus[];
  rates(): Rates;
  activity(): Activity[];
  resyncs(): readonly ResyncAnswer[];
}

type Envelope = Pick<Message, "v" | "seq" | "at" | "typedFields">;

/**
 * Builds the stream's messages for one client. It remembers which things changed, not each change, so a
 * client that reads slowly gets fewer, larger deltas and costs no more memory.
 */
export class DeltaEncoder {
  readonly #source: StatusProvider;
  readonly #changedFindings = new Set<string>();
  readonly #newActivity = new RecentActivity();
  #newResyncs: ResyncAnswer[] = [];
  /** The JSON last sent for the agent, the rates and each watcher. */
  readonly #sent = new Map<string, string>();
  #watcherIds: readonly string[] = [];
  #seq = 0;

  constructor(source: StatusProvider) {
    this.#source = source;
  }

  findingChanged(id: string): void {
    this.#changedFindings.add(id);
  }

  resyncAnswered(answer: ResyncAnswer): void {
    this.#newResyncs = withAnswers(this.#newResyncs, [answer]);
  }

  activityRecorded(activity: Activity): void {
    this.#newActivity.add(activity);
  }

  snapshot(): Message {
    const source = this.#source;
    const { agent = source.agent(), rates = source.rates(), watchers = [] } = this.#changes();
    const resyncs = [...source.resyncs()];
    return {
      ...this.#envelope(),
      type: "snapshot",
      agent,
      findings: source.findings(),
      watchers,
      rates,
      resyncs,
      activity: source.activity(),
    };
  }

  /** Undefined if nothing has changed. */
  delta(): Message | undefined {
    const changes = this.#changes();
    if (Object.values(changes).every((change) => change === undefined)) return undefined;
    return { ...this.#envelope(), type: "delta", ...changes };
  }

  heartbeat(): Message {
    return { ...this.#envelope(), type: "heartbeat" };
  }

  #envelope(): Envelope {
    return { v: PROTOCOL_VERSION, seq: this.#seq++, at: new Date().toISOString(), typedFields: true };
  }

  #changes(): Omit<Delta, keyof Envelope | "type"> {
    const source = this.#source;
    const findingIds = [...this.#changedFindings];
    this.#changedFindings.clear();

    const watchers = source.watchers();
    const current = new Set(watchers.map(({ id }) => id));
    const removedWatchers = this.#watcherIds.filter((id) => !current.has(id));
    for (const id of removedWatchers) this.#sent.delete(`watcher ${id}`);
    this.#watcherIds = [...current];

    return {
      agent: this.#ifChanged("agent", source.agent()),
      findings: ifAny(findingIds.flatMap((id) => source.finding(id) ?? [])),
      removedFindings: ifAny(findingIds.filter((id) => !source.finding(id))),
      watchers: ifAny(watchers.filter((watcher) => this.#ifChanged(`watcher ${watcher.id}`, watcher))),
      removedWatchers: ifAny(removedWatchers),
      rates: this.#ifChanged("rates", source.rates()),
      activity: ifAny(this.#newActivity.take()),
      resyncs: ifAny(this.#newResyncs.splice(0)),
    };
  }

  #ifChanged<Value>(key: string, value: Value): Value | undefined {
    const json = JSON.stringify(value);
    if (this.#sent.get(key) === json) return undefined;
    this.#sent.set(key, json);
    return value;
  }
}

function ifAny<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
