import { ApiError, ConnectionError, retryAfterMs } from "../../shared/kube/errors";
import { describeRef, type ObjectRef, refKey, refOf } from "../../shared/kube/objects";
import type { Report } from "../../shared/protocol/report";
import { backoffMs } from "../../shared/util/backoff";
import type { Log } from "../../shared/util/log";
import { messageOf } from "../../shared/util/text";
import type { Findings } from "./findings/findings";
import type { View } from "./watch/cache";
import { WorkQueue } from "./work-queue";
import { explainFailure } from "./write/write-result";

export interface ReconcileResult {
  /** They replace all that this key reported before. */
  findings: readonly Report[];
  /** Run again with back-off, because something failed. */
  retry?: boolean;
  /** Run again after this long. With `retry`, the back-off is at least this long. */
  requeueAfterMs?: number;
}

export interface ControllerSpec {
  /** Unique among controllers. */
  name: string;
  feature: string;
  /**
   * The caches that it reads. Nothing runs until each has loaded or been refused, every key is run again
   * when that changes, and each finding names their watchers. `reconcile` must still ask a cache for
   * its `blindSpot` before it takes an object to be absent.
   */
  dependsOn: readonly View[];
  /** Brings one object up to date from current state. It should not wait: it can ask to be run again. */
  reconcile(object: ObjectRef): ReconcileResult | Promise<ReconcileResult>;
}

const CONCURRENCY = 32;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 30_000;

/** Runs one feature's reconcile function by key, and publishes what it finds on every exit path. */
export class Controller {
  readonly name: string;
  readonly #spec: ControllerSpec;
  readonly #findings: Findings;
  readonly #log: Log;
  readonly #queue = new WorkQueue<ObjectRef>((object) => this.#process(object), CONCURRENCY);
  readonly #reported = new Map<string, ObjectRef>();
  readonly #failures = new Map<string, number>();
  #started = false;

  constructor(spec: ControllerSpec, findings: Findings, log: Log) {
    this.name = spec.name;
    this.#spec = spec;
    this.#findings = findings;
    this.#log = log;
    for (const view of spec.dependsOn) {
      view.sightChanged.listen(() => {
        this.enqueueAll();
        this.#openIfLoaded();
      });
    }
  }

  /** How many keys wait or run. */
  get depth(): number {
    return this.#queue.depth;
  }

  enqueue(object: ObjectRef, delayMs = 0): void {
    if (delayMs > 0) this.#queue.addAfter(refKey(object), refOf(object), delayMs);
    else this.#queue.add(refKey(object), refOf(object));
  }

  /** Under which name the key's findings are published. */
  publisherId(object: ObjectRef): string {
    return `${this.name}:${refKey(object)}`;
  }

  /** Every key that has a finding. */
  enqueueAll(): void {
    for (const object of this.#reported.values()) this.enqueue(object);
  }

  /** Resolves when the object has no work outstanding here. */
  async drain(object: ObjectRef): Promise<void> {
    if (this.#queue.isOpen && this.#queue.has(refKey(object))) await this.#runNow(object);
  }

  start(): void {
    this.#started = true;
    this.#openIfLoaded();
  }

  stop(): void {
    this.#queue.stop();
  }

  #openIfLoaded(): void {
    if (this.#started && this.#spec.dependsOn.every((view) => view.hasSynced)) this.#queue.open();
  }

  #runNow(object: ObjectRef): Promise<void> {
    this.#failures.delete(refKey(object));
    return this.#queue.run(refKey(object), refOf(object));
  }

  async #process(object: ObjectRef): Promise<void> {
    const key = refKey(object);
    const { findings, retry, requeueAfterMs } = await this.#reconcile(object);

    if (findings.length > 0) this.#reported.set(key, object);
    else this.#reported.delete(key);
    this.#findings.publish(
      {
        id: this.publisherId(object),
        feature: this.#spec.feature,
        watchers: this.#spec.dependsOn.flatMap((view) => view.watcherIds(object.namespace)),
        refresh: () => this.#runNow(object),
      },
      findings,
    );

    if (retry) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      this.enqueue(object, Math.max(requeueAfterMs ?? 0, backoffMs(failures, FIRST_RETRY_MS, MAX_RETRY_MS)));
    } else {
      this.#failures.delete(key);
      if (requeueAfterMs !== undefined) this.enqueue(object, requeueAfterMs);
    }
  }

  async #reconcile(object: ObjectRef): Promise<ReconcileResult> {
    try {
      return await this.#spec.reconcile(object);
    } catch (error) {
      if (error instanceof ApiError || error instanceof ConnectionError) {
        const condition = explainFailure(error, `check ${describeRef(object)}`);
        return { findings: [{ object, ...condition }], retry: true, requeueAfterMs: retryAfterMs(error) };
      }
      const stack = error instanceof Error ? error.stack : messageOf(error);
      this.#log.error("reconcile failed", { controller: this.name, object: describeRef(object), stack });
      const message = `Undrift failed on this object and will try again; please report it: ${messageOf(error)}`;
      const summary = "internal error";
      return {
        findings: [{ object, state: "error", reason: "InternalError", summary, message }],
        retry: true,
      };
    }
  }
}
