import { randomBytes } from "node:crypto";
import { describeRef, type ObjectRef, refOf, type StringMap } from "../../../shared/kube/objects";
import type { EventReason } from "../../../shared/protocol/reasons";
import { FairPool } from "../../../shared/util/fair-pool";
import type { Log } from "../../../shared/util/log";
import { messageOf, truncate } from "../../../shared/util/text";
import type { Watches } from "../watch/watches";
import { NAMESPACE } from "./control";
import type { WriteResult } from "./write-result";
import type { Writer } from "./writer";

export interface KubeEvent {
  /** An object that does not exist, such as a missing mirror, has no UID. */
  object: ObjectRef & { uid: string | undefined };
  type: "Normal" | "Warning";
  reason: EventReason;
  message: string;
  /** `undrift` by default. */
  component?: string;
  labels?: StringMap;
  annotations?: StringMap;
}

/** A namespace may have as many Events waiting as it leaves room for, so one alone gets half of these. */
const MAX_WAITING = 2000;
const MAX_MESSAGE_LENGTH = 1024;

/**
 * Records Kubernetes Events, one at a time, and namespaces take turns. As in client-go they are best effort,
 * so a failed one is not retried.
 */
export class EventRecorder {
  readonly #writer: Writer;
  readonly #watches: Pick<Watches, "metaOf">;
  readonly #log: Log;
  readonly #pool = new FairPool({ workers: 1, perNamespace: 1 });
  #waiting = 0;

  constructor(writer: Writer, watches: Pick<Watches, "metaOf">, log: Log) {
    this.#watches = watches;
    this.#writer = writer;
    this.#log = log;
  }

  record(event: KubeEvent): void {
    if (this.#pool.sizeOf(event.object.namespace) < MAX_WAITING - this.#waiting) void this.send(event);
  }

  /**
   * Like `record`, but it returns the result and has no limit on the queue. Wait for it before sending
   * another.
   */
  send(event: KubeEvent): Promise<WriteResult> {
    this.#waiting++;
    const time = new Date().toISOString();
    return this.#pool.run(event.object.namespace, async () => {
      await this.#writer.waitForBurst();
      return this.#write(event, time);
    });
  }

  async #write(
    { object, type, reason, message, component = "undrift", labels, annotations }: KubeEvent,
    time: string,
  ): Promise<WriteResult> {
    const name = `${object.name.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}`;
    const namespace = object.namespace ?? "default";
    const result = await this.#writer.send({
      verb: "create",
      target: { apiVersion: "v1", kind: "Event", namespace, name },
      cause: object,
      purpose: "event",
      // A namespace that is being deleted refuses every Event, and hundreds may be waiting for it.
      stillDue: () => !this.#watches.metaOf({ ...NAMESPACE, name: namespace })?.deleting,
      body: {
        metadata: { name, namespace, labels, annotations },
        involvedObject: { ...refOf(object), uid: object.uid },
        type,
        reason,
        message: truncate(message, MAX_MESSAGE_LENGTH),
        source: { component },
        firstTimestamp: time,
        lastTimestamp: time,
        count: 1,
      },
    });
    this.#waiting--;
    if (result.outcome === "failed") {
      this.#log.warn("event not recorded", {
        object: describeRef(object),
        reason,
        error: messageOf(result.error),
      });
    }
    return result;
  }
}
