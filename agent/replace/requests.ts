import type { ReplacementRequest, ReplacementStatus } from "../../shared/features/common/replace/request";
import { type ObjectRef, refKey } from "../../shared/kube/objects";
import { Emitter } from "../../shared/util/emitter";

/**
 * The open request for each owner's pods to be replaced. It works like a custom resource held in memory:
 * reload writes the spec, rollout writes the status, and each reads the other's part when it reconciles.
 * Only rollout evicts, so an owner never has two open steps. After a restart, reload writes its specs again.
 */
export class ReplacementRequests {
  readonly changed = new Emitter<[owner: ObjectRef, part: "spec" | "status"]>();
  readonly #byOwner = new Map<string, { spec: ReplacementRequest; status?: ReplacementStatus }>();

  specOf(owner: ObjectRef): ReplacementRequest | undefined {
    return this.#byOwner.get(refKey(owner))?.spec;
  }

  /** It may be that of an earlier request, so compare its token. */
  statusOf(owner: ObjectRef): ReplacementStatus | undefined {
    return this.#byOwner.get(refKey(owner))?.status;
  }

  /** Undefined deletes the request. If rollout has already accepted it, the pods are still replaced. */
  setSpec(owner: ObjectRef, spec: ReplacementRequest | undefined): void {
    if (!spec) {
      this.#byOwner.delete(refKey(owner));
    } else if (spec.token !== this.specOf(owner)?.token) {
      this.#byOwner.set(refKey(owner), { spec });
      this.changed.emit(owner, "spec");
    }
  }

  /** Does nothing for an owner that has no request. */
  setStatus(owner: ObjectRef, status: ReplacementStatus): void {
    const request = this.#byOwner.get(refKey(owner));
    if (!request || JSON.stringify(status) === JSON.stringify(request.status)) return;
    request.status = status;
    this.changed.emit(owner, "status");
  }
}
