import type { CallOptions } from "../../kube/api/api-client";
import { hasStatus, InvalidNameError, UnknownKindError } from "../../kube/errors";
import type { KubeObject, ObjectRef } from "../../kube/objects";
import { backoffMs } from "../../util/backoff";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";
import { describeFailure, isLoginFailure } from "./failures";

/** What the cluster holds under a name, as far as the user's own credentials can tell. */
export type Live =
  /** `readAt` is set if the user may not watch it, so that it may have changed since. */
  | { is: "present"; object: KubeObject; readAt?: number }
  | { is: "absent"; readAt?: number }
  /** Its kind has namespaces, and none was given. */
  | { is: "unplaced" }
  | { is: "unreadable"; problem: string; refused: boolean };

const WATCH_SECONDS = 1800;
const FIRST_RETRY_MS = 2000;
const MAX_RETRY_MS = 60_000;

/** Undefined if there is no such object, or no such kind. */
export async function readObject(
  { client, discovery }: Cluster,
  object: ObjectRef,
  options: CallOptions = {},
): Promise<KubeObject | undefined> {
  try {
    const resource = await discovery.resolve(object);
    if (resource.namespaced && !object.namespace) return undefined;
    return await client.get({ ...object, resource, timeoutMs: REQUEST_TIMEOUT_MS, ...options });
  } catch (error) {
    if (cannotExist(error)) return undefined;
    throw error;
  }
}

/** One object, kept current by a watch on its name. While it does not change, that costs no request. */
export class LiveObject {
  /** Undefined until the first answer. */
  state: Live | undefined;
  readonly #cluster: Cluster;
  readonly #ref: ObjectRef;
  readonly #onChange: () => void;
  readonly #stopped = new AbortController();
  #retry: NodeJS.Timeout | undefined;
  #failures = 0;
  #isRunning = false;

  constructor(cluster: Cluster, ref: ObjectRef, onChange: () => void) {
    this.#cluster = cluster;
    this.#ref = ref;
    this.#onChange = onChange;
    this.refresh();
  }

  /** Reads again, unless a watch is keeping it current. */
  refresh(): void {
    if (this.#isRunning) return;
    clearTimeout(this.#retry);
    void this.#run();
  }

  stop(): void {
    clearTimeout(this.#retry);
    this.#stopped.abort();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    const startedAt = Date.now();
    const last = await this.#follow().catch((error: unknown) => this.#failure(error));
    if (last) this.#set(last);
    this.#isRunning = false;
    if (last || this.#stopped.signal.aborted) return;
    this.#failures = Date.now() - startedAt > MAX_RETRY_MS ? 1 : this.#failures + 1;
    this.#retry = setTimeout(() => this.refresh(), backoffMs(this.#failures, FIRST_RETRY_MS, MAX_RETRY_MS));
  }

  /** Gives the last word if there is nothing to watch, and undefined when a watch has ended. */
  async #follow(): Promise<Live | undefined> {
    const { client, discovery } = this.#cluster;
    const { namespace, name } = this.#ref;
    const { signal } = this.#stopped;
    const resource = await discovery.resolve(this.#ref);
    if (resource.namespaced && !namespace) return { is: "unplaced" };

    const call = { resource, namespace, signal, timeoutMs: REQUEST_TIMEOUT_MS };
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
    try {
      let found: KubeObject | undefined;
      const resourceVersion = await client.list({ ...call, query: { fieldSelector } }, (object) => {
        found = object;
      });
      this.#set(found ? { is: "present", object: found } : { is: "absent" });
      await client.watch({
        ...call,
        query: { fieldSelector, resourceVersion, timeoutSeconds: String(WATCH_SECONDS) },
        timeoutMs: WATCH_SECONDS * 1000 + REQUEST_TIMEOUT_MS,
        onOpen: () => {},
        onPulse: () => {},
        onEvent: (type, object) => {
          if (type !== "BOOKMARK")
            this.#set(type === "DELETED" ? { is: "absent" } : { is: "present", object });
        },
      });
      return undefined;
    } catch (error) {
      if (hasStatus(error, 410)) return undefined;
      if (!hasStatus(error, 403, 405)) throw error;
      const [object, readAt] = [await client.get({ ...call, name }), Date.now()];
      return object ? { is: "present", object, readAt } : { is: "absent", readAt };
    }
  }

  /** Undefined if trying again could help. */
  #failure(error: unknown): Live | undefined {
    if (cannotExist(error)) return { is: "absent", readAt: Date.now() };
    const problem = describeFailure(error, this.#cluster.context);
    const state = { is: "unreadable", problem, refused: hasStatus(error, 403) } as const;
    if (isLoginFailure(error) || hasStatus(error, 400, 403, 405)) return state;
    this.#set(state);
    return undefined;
  }

  #set(state: Live): void {
    if (this.#stopped.signal.aborted) return;
    this.state = state;
    this.#onChange();
  }
}

function cannotExist(error: unknown): boolean {
  return error instanceof UnknownKindError || error instanceof InvalidNameError;
}
