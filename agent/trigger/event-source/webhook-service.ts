import { isIP } from "node:net";
import type { Condition } from "../../../shared/features/common/report";
import { conditionFor } from "../../../shared/features/trigger/interfaces/problem";
import type { ServiceSpec } from "../../../shared/features/trigger/spec/event-source";
import { describeRef, type KubeObject, type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import { isRecord } from "../../../shared/util/values";
import type { Engine } from "../../engine/engine";
import type { LedgerSection } from "../../engine/ledger/section";
import type { AccountClient } from "../argo-objects/account-client";
import type { ArgoMeta } from "../argo-objects/argo-object";
import { AccountWatch } from "./account-watch";

/** The EventSource that owns the Service. */
export interface OwnerContext {
  engine: Engine;
  source: ArgoMeta;
  account: AccountClient;
  /** The EventSource's finding is out of date. */
  changed(): void;
}

const SERVICE = { apiVersion: "v1", kind: "Service" } as const;
const ENDPOINT_SLICE = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" } as const;

/**
 * The qualified names of the EventSources that may have a Service. They are stored because `spec.service` can be
 * removed while the agent is down, and most accounts have no right to look for a Service.
 */
export type CreatedServices = LedgerSection<true>;

/**
 * A Service cannot select the agent's pod from another namespace, so it has no selector, and an
 * EndpointSlice leads it there. `ports` gives the real port for each declared one.
 */
function planService(
  source: ArgoMeta,
  spec: ServiceSpec,
  podIp: string,
  ports: ReadonlyMap<number, number>,
): [service: object, slice: object] {
  const { apiVersion, kind, namespace, uid } = source;
  const name = serviceName(source);
  const metadata = {
    name,
    namespace,
    ownerReferences: [{ apiVersion, kind, name: source.name, uid, controller: true }],
  };
  const named = spec.ports.map((port) => ({ ...port, name: port.name ?? `port-${port.port}` }));
  const service = {
    ...SERVICE,
    metadata: {
      ...metadata,
      labels: { ...spec.labels, "app.kubernetes.io/managed-by": "undrift" },
      annotations: spec.annotations,
    },
    spec: { clusterIP: spec.clusterIP, ports: named.map(({ name, port }) => ({ name, port })) },
  };
  const slice = {
    ...ENDPOINT_SLICE,
    metadata: {
      ...metadata,
      labels: { "kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "undrift.dev" },
    },
    addressType: `IPv${isIP(podIp)}`,
    endpoints: [{ addresses: [podIp], conditions: { ready: true } }],
    ports: named.flatMap(({ name, targetPort }) =>
      ports.has(targetPort) ? { name, port: ports.get(targetPort) } : [],
    ),
  };
  return [service, slice];
}

function serviceName(source: ArgoMeta): string {
  return `${source.name}-eventsource-svc`;
}

/** Whether the live value has every wanted field. It may have more, because the API server adds defaults. */
function covers(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items = Array.isArray(live) ? live : [];
    return items.length === wanted.length && wanted.every((item, index) => covers(items[index], item));
  }
  if (!isRecord(wanted)) return wanted === undefined || live === wanted;
  return Object.entries(wanted).every(([key, value]) =>
    covers(isRecord(live) ? live[key] : undefined, value),
  );
}

/** Applies and removes one object that the EventSource owns, as the EventSource's ServiceAccount. */
class OwnedObject {
  readonly #context: OwnerContext;
  readonly #target: ObjectRef;
  readonly #watch: AccountWatch<KubeObject>;
  /**
   * The body that was last wanted. A field that was removed from the spec can be detected only by comparing
   * with it.
   */
  #lastBody: string | undefined;
  /** False from a write until the watch next delivers the object. Until then the cache may be behind. */
  #isCacheCurrent = true;

  constructor(context: OwnerContext, type: typeof SERVICE | typeof ENDPOINT_SLICE) {
    const { engine, source, account, changed } = context;
    this.#context = context;
    this.#target = { ...type, namespace: source.namespace, name: serviceName(source) };
    this.#watch = new AccountWatch(engine, account, {
      type,
      scope: [source.namespace],
      fieldSelector: `metadata.name=${this.#target.name}`,

      project: (object): KubeObject => ({ ...object, ...type }),
    });
    this.#watch.cache.syncChanged.listen(changed);
    this.#watch.cache.changed.listen(() => {
      this.#isCacheCurrent = true;
      changed();
    });
  }

  /**
   * Returns the problem, if there is one. `willExist` is called before any write, once it is known that
   * nothing prevents it.
   */
  async sync(wanted: object, willExist: () => void): Promise<Condition | undefined> {
    const { account } = this.#context;
    const action = `keep the ${this.#target.kind} ${this.#target.name}`;
    const whyUnreadable = this.#whyUnreadable(action);
    if (whyUnreadable) return whyUnreadable;
    const live = this.#watch.cache.get(this.#target);
    if (live && !this.#owns(live)) {
      return conditionFor(
        {
          state: "blocked",
          reason: "NameTaken",
          cause: `${describeRef(this.#target)} exists and is not this EventSource's`,
        },
        action,
      );
    }

    willExist();
    const body = JSON.stringify(wanted);
    const isEdited = (this.#lastBody ?? body) !== body;
    if (isEdited || (this.#isCacheCurrent && !covers(live, wanted))) {
      try {
        this.#isCacheCurrent = false;
        await account.write({
          verb: "patch",
          patchType: "apply-patch+yaml",
          query: { force: "true" },
          target: this.#target,
          body: wanted,
          intent: body,
        });
      } catch (error) {
        this.#isCacheCurrent = true;
        return conditionFor(account.explain(error), action);
      }
    }
    this.#lastBody = body;
    return undefined;
  }

  async remove(): Promise<Condition | undefined> {
    const { account } = this.#context;
    const action = `remove the ${this.#target.kind} ${this.#target.name}`;
    const live = this.#watch.cache.get(this.#target);
    if (!live || !this.#owns(live)) return this.#whyUnreadable(action);
    try {
      await account.write({
        verb: "delete",
        target: this.#target,
        body: { preconditions: { uid: live.metadata.uid } },
      });
      return undefined;
    } catch (error) {
      return conditionFor(account.explain(error), action);
    }
  }

  close(): void {
    this.#watch.close();
  }

  #whyUnreadable(action: string): Condition | undefined {
    const whyUnreadable = this.#watch.cache.whyUnreadable();
    return whyUnreadable && (this.#watch.missingRule(action) ?? whyUnreadable);
  }

  #owns({ metadata }: KubeObject): boolean {
    return metadata.ownerReferences?.some(({ uid }) => uid === this.#context.source.uid) ?? false;
  }
}

/** Keeps the Service that Argo would have made, so that its callers need not change. */
export class WebhookService {
  readonly #context: OwnerContext;
  readonly #podIp: string | undefined;
  readonly #created: CreatedServices;
  #objects: [service: OwnedObject, slice: OwnedObject] | undefined;

  constructor(context: OwnerContext, podIp: string | undefined, created: CreatedServices) {
    this.#created = created;
    this.#context = context;
    this.#podIp = podIp;
  }

  /** Creates, updates or removes the Service and its EndpointSlice. Returns the problem, if there is one. */
  async sync(
    spec: ServiceSpec | undefined,
    ports: ReadonlyMap<number, number>,
  ): Promise<Condition | undefined> {
    const { source } = this.#context;
    if (!spec) return this.#remove();
    if (!this.#podIp || !isIP(this.#podIp)) {
      const cause = "the agent does not know its own address; set POD_IP in its environment";
      return conditionFor(
        { state: "blocked", reason: "NoPodAddress", cause },
        `keep the Service ${serviceName(source)}`,
      );
    }
    const objects = this.#open();
    const [service, slice] = planService(source, spec, this.#podIp, ports);
    const note = (): void => recordService(this.#created, source, true);
    return (await objects[0].sync(service, note)) ?? objects[1].sync(slice, note);
  }

  stop(): void {
    for (const object of this.#objects ?? []) object.close();
    this.#objects = undefined;
  }

  #open(): [service: OwnedObject, slice: OwnedObject] {
    this.#objects ??= [
      new OwnedObject(this.#context, SERVICE),
      new OwnedObject(this.#context, ENDPOINT_SLICE),
    ];
    return this.#objects;
  }

  async #remove(): Promise<Condition | undefined> {
    const { source } = this.#context;
    const key = qualifiedName(source);
    const mayExist = this.#created.whyUnavailable(key) ? this.#objects : this.#created.get(key);
    for (const object of mayExist ? this.#open() : []) {
      const problem = await object.remove();
      if (problem) return problem;
    }
    recordService(this.#created, source, undefined);
    this.stop();
    return undefined;
  }
}

export function recordService(created: CreatedServices, source: ObjectRef, mayExist: true | undefined): void {
  const key = qualifiedName(source);
  if (!created.whyUnavailable(key)) created.set(key, mayExist);
}
