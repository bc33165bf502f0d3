import { isIP } from "node:net";
import type { ServiceSpec } from "../../../shared/features/trigger/spec/event-source";
import { describeRef, type KubeObject, type ObjectRef, qualifiedName } from "../../../shared/kube/objects";
import type { Condition } from "../../../shared/protocol/report";
import { isRecord } from "../../../shared/util/values";
import type { LedgerSection } from "../../engine/ledger/section";
import type { Cache } from "../../engine/watch/cache";
import type { ArgoMeta } from "../argo-objects/argo-object";
import { conditionFor, type SourceContext } from "../../../shared/features/trigger/interfaces/source-type";

const SERVICE = { apiVersion: "v1", kind: "Service" } as const;
const ENDPOINT_SLICE = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" } as const;

/**
 * The qualified names of the EventSources that may have a Service. Most accounts may not look for one, and
 * `spec.service` can be taken out while the agent is down.
 */
export type CreatedServices = LedgerSection<true>;

/**
 * A Service cannot select the agent's pod from another namespace, so it has no selector, and an
 * EndpointSlice leads it there. `ports` gives the real port for each declared one.
 */
export function planService(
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

/** Whether the live value has all that is wanted. The server adds defaults of its own. */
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

/** One object that is kept as it should be, as the EventSource's account. */
class OwnedObject {
  readonly #context: SourceContext;
  readonly #target: ObjectRef;
  readonly #cache: Cache<KubeObject>;
  /** What was last wanted. A field that has been taken out shows only against this. */
  #lastBody: string | undefined;
  /** Whether the watch has shown anything since our last write. Until it has, the cache is behind. */
  #isAnswered = true;

  constructor(context: SourceContext, type: typeof SERVICE | typeof ENDPOINT_SLICE) {
    const { engine, source, account, changed } = context;
    this.#context = context;
    this.#target = { ...type, namespace: source.namespace, name: serviceName(source) };
    this.#cache = engine.watches.cache({
      type,
      scope: [source.namespace],
      fieldSelector: `metadata.name=${this.#target.name}`,
      as: account.user,
      project: (object): KubeObject => ({ ...object, ...type }),
    });
    this.#cache.sightChanged.listen(changed);
    this.#cache.changed.listen(() => {
      this.#isAnswered = true;
      changed();
    });
  }

  /** `willExist` is called once nothing stands in the way, and before any write. */
  async sync(wanted: object, willExist: () => void): Promise<Condition | undefined> {
    const { account } = this.#context;
    const action = `keep the ${this.#target.kind} ${this.#target.name}`;
    const blindSpot = this.#blindSpot(action);
    if (blindSpot) return blindSpot;
    const live = this.#cache.get(this.#target);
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
    if (isEdited || (this.#isAnswered && !covers(live, wanted))) {
      try {
        this.#isAnswered = false;
        await account.write({
          verb: "patch",
          patchType: "apply-patch+yaml",
          query: { force: "true" },
          target: this.#target,
          body: wanted,
          intent: body,
        });
      } catch (error) {
        this.#isAnswered = true;
        return conditionFor(account.explain(error), action);
      }
    }
    this.#lastBody = body;
    return undefined;
  }

  async remove(): Promise<Condition | undefined> {
    const { account } = this.#context;
    const action = `remove the ${this.#target.kind} ${this.#target.name}`;
    const live = this.#cache.get(this.#target);
    if (!live || !this.#owns(live)) return this.#blindSpot(action);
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
    this.#cache.close();
  }

  #blindSpot(action: string): Condition | undefined {
    const blindSpot = this.#cache.blindSpot();
    const rule = /RBAC lacks (.*)\.$/.exec(blindSpot?.message ?? "")?.[1];
    return rule ? conditionFor(this.#context.account.missingRuleProblem(rule), action) : blindSpot;
  }

  #owns({ metadata }: KubeObject): boolean {
    return metadata.ownerReferences?.some(({ uid }) => uid === this.#context.source.uid) ?? false;
  }
}

/** Keeps the Service that Argo would have made, so that what calls it need not change. */
export class WebhookService {
  readonly #context: SourceContext;
  readonly #podIp: string | undefined;
  readonly #made: CreatedServices;
  #objects: [service: OwnedObject, slice: OwnedObject] | undefined;

  constructor(context: SourceContext, podIp: string | undefined, made: CreatedServices) {
    this.#made = made;
    this.#context = context;
    this.#podIp = podIp;
  }

  /** Says what stands in the way, if anything does. */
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
    const note = (): void => recordService(this.#made, source, true);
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
    const mayExist = this.#made.obstacle(key) ? this.#objects : this.#made.get(key);
    for (const object of mayExist ? this.#open() : []) {
      const problem = await object.remove();
      if (problem) return problem;
    }
    recordService(this.#made, source, undefined);
    this.stop();
    return undefined;
  }
}

export function recordService(made: CreatedServices, source: ObjectRef, mayExist: true | undefined): void {
  const key = qualifiedName(source);
  if (!made.obstacle(key)) made.set(key, mayExist);
}
