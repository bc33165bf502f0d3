import { type KubeObject, type ObjectRef, refKey } from "../../shared/kube/objects";
import type { Condition } from "../../shared/protocol/report";
import { Emitter } from "../../shared/util/emitter";

/** Asks that the pods which an owner has now are all replaced. */
export interface ReplacementRequest {
  /** The same token never replaces pods twice, even across restarts. */
  token: string;
  /** What is outdated in them, such as `Secret tls`. */
  cause: string;
}

export interface ReplacementStatus {
  /** The last request that was taken on. */
  token: string | undefined;
  /** No pod that it was for is left, and the last replacement is available. */
  done: boolean;
  condition: Condition;
}

/** A kind of owner whose pods can be replaced. */
export interface EvictableKind {
  type: { apiVersion: string; kind: string };
  /** For a kind with no pod template: what the object says of its pods' spec. */
  podSpecOf?(object: KubeObject): unknown;
}

/**
 * Lets one feature have pods replaced by the machine that another runs, so that an owner never has two
 * open steps. Nothing here is stored: whoever asks does so again after a restart, until it is done.
 */
export class ReplacementRequests {
  /** Fires while the features are set up. */
  readonly served = new Emitter<[EvictableKind]>();
  readonly asked = new Emitter<[owner: ObjectRef]>();
  readonly progressed = new Emitter<[owner: ObjectRef]>();
  readonly #servedKinds = new Set<string>();
  readonly #requests = new Map<string, ReplacementRequest>();
  readonly #progress = new Map<string, ReplacementStatus>();

  serve(kind: EvictableKind): void {
    this.#servedKinds.add(kindKey(kind.type));
    this.served.emit(kind);
  }

  /** Whether anything will answer a request about this kind. */
  isServed(type: Omit<ObjectRef, "name">): boolean {
    return this.#servedKinds.has(kindKey(type));
  }

  /** Gives the progress of this very request, once there is any. */
  ask(owner: ObjectRef, request: ReplacementRequest): ReplacementStatus | undefined {
    if (this.requestFor(owner)?.token !== request.token) {
      this.#requests.set(refKey(owner), request);
      this.asked.emit(owner);
    }
    const progress = this.#progress.get(refKey(owner));
    return progress?.token === request.token ? progress : undefined;
  }

  /** A request that was taken on is still carried out. */
  withdraw(owner: ObjectRef): void {
    this.#requests.delete(refKey(owner));
    this.#progress.delete(refKey(owner));
  }

  requestFor(owner: ObjectRef): ReplacementRequest | undefined {
    return this.#requests.get(refKey(owner));
  }

  report(owner: ObjectRef, progress: ReplacementStatus): void {
    const key = refKey(owner);
    if (!this.#requests.has(key) || JSON.stringify(progress) === JSON.stringify(this.#progress.get(key)))
      return;
    this.#progress.set(key, progress);
    this.progressed.emit(owner);
  }
}

function kindKey({ apiVersion, kind }: Omit<ObjectRef, "name">): string {
  return refKey({ apiVersion, kind, name: "" });
}
