import { type ObjectRef, qualifiedName, refKey } from "../../shared/kube/objects";
import { formatDuration } from "../../shared/util/duration";
import type { Engine } from "../engine/engine";
import { NAMESPACE } from "../engine/write/control";
import type { Requeue } from "../engine/write/write-result";

/** The mirrors of one source are deleted together, so they share one read of it for this long. */
const SHARED_READ_MS = 1000;

/** The checks that must pass before a mirror is deleted. */
export class DeletionGuard {
  readonly #engine: Engine;
  readonly #gracePeriodMs: number;
  /** When each mirror was first seen without its source. A restart starts the grace period again. */
  readonly #orphanedAt = new Map<string, number>();
  readonly #reads = new Map<string, Promise<string | undefined>>();

  constructor(engine: Engine, gracePeriodMs: number) {
    this.#engine = engine;
    this.#gracePeriodMs = gracePeriodMs;
  }

  /** Undefined once a mirror whose source is gone has waited for `--reflect-grace-period`. */
  gracePeriod(target: ObjectRef, source: ObjectRef): Requeue | undefined {
    const orphanedAt = this.#orphanedAt.get(refKey(target)) ?? performance.now();
    this.#orphanedAt.set(refKey(target), orphanedAt);
    const requeueAfterMs = orphanedAt + this.#gracePeriodMs - performance.now();
    if (requeueAfterMs <= 0) return undefined;
    const message = `${qualifiedName(source)} was deleted. This mirror goes too, unless the source is back within ${formatDuration(this.#gracePeriodMs)} of that.`;
    return {
      condition: { state: "pending", reason: "GracePeriod", summary: "source deleted", message },
      requeueAfterMs,
    };
  }

  endGracePeriod(target: ObjectRef): void {
    this.#orphanedAt.delete(refKey(target));
  }

  /**
   * Reads the source from the API server, because the cache may be behind and a deletion cannot be undone.
   * Returns undefined if the cached version is still the current one.
   */
  async checkLiveSource(
    target: ObjectRef,
    source: ObjectRef,
    byLabel: boolean,
  ): Promise<Requeue | undefined> {
    // If the namespace's labels have changed, this updates the cache, and `stillDue` then cancels the write.
    if (byLabel) await this.#engine.watches.reread({ ...NAMESPACE, name: target.namespace ?? "" }, source);
    const planned = this.#engine.watches.metaOf(source)?.resourceVersion;
    if ((await this.#liveVersion(source, planned)) === planned) return undefined;
    const message = `${qualifiedName(source)} has changed again, so the mirror stays until the agent has seen how.`;
    return { condition: { state: "pending", reason: "Conflict", summary: "retrying", message }, retry: true };
  }

  #liveVersion(source: ObjectRef, planned: string | undefined): Promise<string | undefined> {
    const key = `${refKey(source)} ${planned}`;
    const shared = this.#reads.get(key);
    if (shared) return shared;
    const read = this.#read(source).finally(() =>
      setTimeout(() => this.#reads.delete(key), SHARED_READ_MS).unref(),
    );
    this.#reads.set(key, read);
    return read;
  }

  async #read(source: ObjectRef): Promise<string | undefined> {
    const { client, discovery } = this.#engine;
    const resource = await discovery.resolve(source);
    return (await client.get({ ...source, resource, metadataOnly: true, cause: source }))?.metadata
      .resourceVersion;
  }
}
