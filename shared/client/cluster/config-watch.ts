import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus } from "../../kube/errors";
import type { KubeObject } from "../../kube/objects";
import type { ConfigQuery } from "../../render/builds";
import type { Cluster } from "./cluster";
import { describeFailure, isLoginFailure } from "./failures";
import { listAndWatch } from "./list-and-watch";

const WATCH_SECONDS = 1800;
const RETRY_MS = 15_000;

/** The Secrets or ConfigMaps that fit a selector, kept current by a watch. */
export class ConfigWatch {
  /** Rejects with a message for the user while they cannot be read. */
  objects: Promise<KubeObject[]>;
  readonly #stopped = new AbortController();

  constructor(cluster: Cluster, query: ConfigQuery, onChange: () => void) {
    this.objects = new Promise((resolve) => {
      void this.#run(cluster, query, (objects) => {
        objects.catch(() => {});
        resolve(objects);
        this.objects = objects;
        if (!this.#stopped.signal.aborted) onChange();
      });
    });
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #run(
    cluster: Cluster,
    { kind, namespace, selectors }: ConfigQuery,
    publish: (objects: Promise<KubeObject[]>) => void,
  ): Promise<void> {
    const { signal } = this.#stopped;
    let objects: KubeObject[] = [];
    const update = (next: KubeObject[]): void => {
      objects = next;
      publish(Promise.resolve(next));
    };
    while (!signal.aborted) {
      try {
        await listAndWatch(cluster, {
          resource: await cluster.discovery.resolve({ apiVersion: "v1", kind }),
          namespace,
          query: selectors,
          watchSeconds: WATCH_SECONDS,
          signal,
          onList: update,
          onEvent: (type, object) => {
            const others = objects.filter(({ metadata }) => metadata.uid !== object.metadata.uid);
            update(type === "DELETED" ? others : [...others, object]);
          },
        });
      } catch (error) {
        publish(Promise.reject(new Error(describeFailure(error, cluster.context))));
        if (isLoginFailure(error) || hasStatus(error, 400, 403)) return;
        await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }
}
