import type { Condition } from "../../../shared/features/common/report";
import type {
  ObjectWatch,
  ObjectWatchSpec,
  WatchedChange,
} from "../../../shared/features/trigger/interfaces/object-watch";
import { conditionFor } from "../../../shared/features/trigger/interfaces/problem";
import type { Engine } from "../../engine/engine";
import type { Cache } from "../../engine/watch/cache";
import type { Watcher } from "../../engine/watch/watcher";
import type { AccountClient } from "../argo-objects/account-client";

/** A watch as an EventSource's ServiceAccount. It never shares the agent's own watches. */
export class AccountWatch<Value> implements ObjectWatch<Value> {
  readonly cache: Cache<Value>;
  readonly #engine: Engine;
  readonly #account: AccountClient;

  constructor(engine: Engine, account: AccountClient, spec: ObjectWatchSpec<Value>) {
    this.#engine = engine;
    this.#account = account;
    this.cache = engine.watches.cache({ ...spec, as: account.user });
  }

  get hasListed(): boolean {
    return !this.cache.whyUnreadable();
  }

  get isServed(): boolean {
    return this.#watcher?.status.state !== "not-installed";
  }

  get isLive(): boolean {
    return this.cache.isCurrent;
  }

  get epoch(): number {
    return this.cache.epoch;
  }

  onChange(listener: (change: WatchedChange<Value>) => void): void {
    this.cache.changed.listen(listener);
  }

  problem(action: string): Condition | undefined {
    const { state, message: cause = "" } = this.#watcher?.status ?? {};
    if (state === "forbidden")
      return (
        this.missingRule(action) ?? conditionFor({ state: "blocked", reason: "Forbidden", cause }, action)
      );
    if (state === "not-installed")
      return conditionFor({ state: "error", reason: "UnknownKind", cause }, action);
    if (state === "failing") return conditionFor({ state: "error", reason: "WatchFailing", cause }, action);
    return this.cache.whyUnreadable();
  }

  /** Names the RBAC rule that the watch lacks, if that is why it was refused. */
  missingRule(action: string): Condition | undefined {
    const rule = this.#watcher?.health.missingRule;
    return rule ? conditionFor(this.#account.missingRuleProblem(rule), action) : undefined;
  }

  watcherIds(): string[] {
    return this.cache.watcherIds();
  }

  close(): void {
    this.cache.close();
  }

  get #watcher(): Watcher | undefined {
    const [id] = this.cache.watcherIds();
    return this.#engine.watches.all().find((watcher) => watcher.id === id);
  }
}
