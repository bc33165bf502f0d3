import * as v from "valibot";
import type { Report } from "../../../shared/features/common/report";
import type { ApiClient } from "../../../shared/kube/api/api-client";
import { hasStatus } from "../../../shared/kube/errors";
import type { KubeObject, ObjectRef } from "../../../shared/kube/objects";
import type { Resource } from "../../../shared/kube/resources";
import { Emitter } from "../../../shared/util/emitter";
import type { Log } from "../../../shared/util/log";
import { sleep } from "../../../shared/util/sleep";
import type { Findings } from "../findings/findings";
import { explainFailure } from "./write-result";

const LEASE_NAME = "undrift";
const LEASES: Resource = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  namespaced: true,
};

/** A standby takes a Lease that has not changed for this long. */
const LEASE_DURATION_SECONDS = 14;
/** A leader writes for this long after a renewal was sent. The rest is the margin for writes in flight. */
const RENEW_DEADLINE_MS = 10_000;
const RENEW_EVERY_MS = 3000;
const RETRY_PERIOD_MS = 2000;
const REQUEST_TIMEOUT_MS = 3000;

const LeaseSpec = v.object({
  holderIdentity: v.optional(v.string(), ""),
  acquireTime: v.optional(v.string()),
  leaseTransitions: v.optional(v.number(), 0),
});

export interface LeaderElectorServices {
  client: ApiClient;
  findings: Findings;
  log: Log;
  namespace: string;
  podName: string;
}

/**
 * Elects one writer among several agents, as client-go's leader election does. Each agent times the Lease
 * with its own monotonic clock, so their clocks need not agree. Its requests bypass the writer, because a
 * long queue there could delay a renewal until the Lease is lost.
 */
export class LeaderElector {
  readonly changed = new Emitter();
  /** The pod that was last seen to hold the Lease. */
  holder: string | undefined;
  /** `deposed` is final, because this agent's state may be wrong once another has acted. */
  role: "standby" | "leader" | "deposed" = "standby";
  readonly #services: LeaderElectorServices;
  readonly #ref: ObjectRef;
  #lease: KubeObject | undefined;
  /** When the Lease was last seen to change. Undefined while there has never been one. */
  #changedAt: number | undefined;
  #transitions: number | undefined;
  #renewDeadline = 0;
  #loop: Promise<void> | undefined;
  readonly #releasing = new AbortController();

  constructor(services: LeaderElectorServices) {
    this.#services = services;
    this.#ref = { ...LEASES, namespace: services.namespace, name: LEASE_NAME };
  }

  /**
   * Checked before every write. It reads the clock, so it is false at once when a frozen process wakes up.
   */
  get mayWrite(): boolean {
    return performance.now() < this.#renewDeadline;
  }

  start(): void {
    this.#loop = this.#run();
  }

  /** Takes a standby out of the election, so that it can start afresh. */
  withdraw(): void {
    this.#enter("deposed", this.holder ?? "");
  }

  /** Frees the Lease, so that a standby need not wait for it to expire. */
  async release(): Promise<void> {
    this.#releasing.abort();
    await this.#loop;
    if (!this.mayWrite) return;
    this.#renewDeadline = 0;
    await this.#write({ holderIdentity: "", leaseTransitions: this.#transitions }).catch(() => {});
  }

  async #run(): Promise<void> {
    const { signal } = this.#releasing;
    let current = false;
    while (!signal.aborted && this.role !== "deposed") {
      let reports: Report[] = [];
      try {
        if (!current) await this.#read();
        current = await this.#tryAcquireOrRenew();
      } catch (error) {
        current = false;
        // A conflict means that another agent won. That is no fault, and the next read shows the winner.
        if (!hasStatus(error, 409))
          reports = [{ object: this.#ref, ...explainFailure(error, "take or renew its Lease") }];
      }
      this.#services.findings.publish({ id: "lease", feature: "agent" }, reports);
      await sleep(current ? RENEW_EVERY_MS : RETRY_PERIOD_MS, signal);
    }
  }

  async #read(): Promise<void> {
    const lease = await this.#services.client.get({
      ...this.#ref,
      resource: LEASES,
      timeoutMs: REQUEST_TIMEOUT_MS,
    });
    if (lease?.metadata.resourceVersion !== this.#lease?.metadata.resourceVersion)
      this.#changedAt = performance.now();
    this.#lease = lease;
  }

  /** Returns whether this agent now holds the Lease. */
  async #tryAcquireOrRenew(): Promise<boolean> {
    const { podName } = this.#services;
    const spec = v.parse(LeaseSpec, this.#lease?.spec ?? {});
    const isOurs = spec.holderIdentity === podName;

    if (this.role === "leader") {
      if (this.#lease && !(isOurs && spec.leaseTransitions === this.#transitions)) {
        this.#renewDeadline = 0;
        this.#enter("deposed", spec.holderIdentity);
        return false;
      }
    } else {
      // A deleted Lease is not free until it would have expired, because its holder may still be writing.
      const isFree = this.#lease !== undefined && spec.holderIdentity === "";
      const hasExpired =
        this.#changedAt === undefined || performance.now() - this.#changedAt >= LEASE_DURATION_SECONDS * 1000;
      if (!isOurs && !isFree && !hasExpired) {
        this.#enter("standby", spec.holderIdentity);
        return false;
      }
    }

    const sentAt = performance.now();
    const now = new Date().toISOString().replace("Z", "000Z");
    const transitions = this.#transitions ?? spec.leaseTransitions + (this.#lease && !isOurs ? 1 : 0);
    await this.#write({
      holderIdentity: podName,
      leaseDurationSeconds: LEASE_DURATION_SECONDS,
      acquireTime: isOurs ? spec.acquireTime : now,
      renewTime: now,
      leaseTransitions: transitions,
    });
    this.#transitions = transitions;
    this.#renewDeadline = sentAt + RENEW_DEADLINE_MS;
    this.#enter("leader", podName);
    return true;
  }

  async #write(spec: object): Promise<void> {
    const { namespace, name } = this.#ref;
    const metadata = this.#lease?.metadata ?? { name };
    this.#lease = await this.#services.client.write({
      ...(this.#lease ? { verb: "update", name } : { verb: "create" }),
      resource: LEASES,
      namespace,
      body: { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata, spec },
      timeoutMs: REQUEST_TIMEOUT_MS,
    });
  }

  #enter(role: LeaderElector["role"], holder: string): void {
    if (this.role === "deposed" || (role === this.role && (holder || undefined) === this.holder)) return;
    this.role = role;
    this.holder = holder || undefined;
    this.#services.log[role === "deposed" ? "warn" : "info"]("leadership", { role, leader: this.holder });
    this.changed.emit();
  }
}
