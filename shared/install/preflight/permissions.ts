import pLimit from "p-limit";
import * as v from "valibot";
import { canI, REVIEWS_AT_ONCE } from "../../client/cluster/access";
import type { Cluster } from "../../client/cluster/cluster";
import type { ObjectRef } from "../../kube/objects";
import {
  describePermissions,
  type Permission,
  PolicyRule,
  permissionOn,
  permissionsToGrant,
} from "../../kube/rbac";
import { type RenderedObject, refTo } from "../objects/manifest";

const RBAC_GROUP = "rbac.authorization.k8s.io";
const WithRules = v.object({ rules: v.array(PolicyRule) });

/** A check failed before anything was changed. `lines` has one entry for each problem. */
export class PreflightError extends Error {
  readonly lines: readonly string[];

  constructor(message: string, lines: readonly string[]) {
    super(message);
    this.lines = lines;
  }
}

/** Collects the permissions that the user lacks, so that one error can list them all. */
export class PermissionCheck {
  readonly #cluster: Cluster;
  readonly #answers = new Map<string, Promise<boolean>>();
  readonly #missing: Permission[] = [];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async need(needs: readonly Permission[]): Promise<void> {
    if (await this.#may({ verb: "*", group: "*", resource: "*" })) return;
    const allowed = await pLimit(REVIEWS_AT_ONCE).map(needs, (need) => this.#may(need));
    this.#missing.push(...needs.filter((_, index) => !allowed[index]));
  }

  async needOn(ref: ObjectRef, verbs: readonly string[]): Promise<void> {
    const resource = await this.#cluster.discovery.resolve(ref);
    await this.need(verbs.map((verb) => permissionOn(resource, verb, ref.namespace, ref.name)));
  }

  async needToApply(manifest: RenderedObject): Promise<void> {
    const ref = refTo(manifest);
    await this.needOn(ref, ["get", "create", "patch"]);
    if (!v.is(WithRules, manifest)) return;
    const role = {
      group: RBAC_GROUP,
      resource: `${ref.kind.toLowerCase()}s`,
      namespace: ref.namespace,
      name: ref.name,
    };
    const mayGrantAnything =
      (await this.#may({ ...role, verb: "escalate" })) && (await this.#may({ ...role, verb: "bind" }));
    if (!mayGrantAnything) await this.need(permissionsToGrant(manifest.rules, ref.namespace));
  }

  throwIfMissing(): void {
    if (this.#missing.length === 0) return;
    throw new PreflightError(
      `Nothing was changed, because you lack these rights in ${this.#cluster.context}:`,
      describePermissions(this.#missing),
    );
  }

  #may(need: Permission): Promise<boolean> {
    const key = JSON.stringify(need);
    const answer = this.#answers.get(key) ?? canI(this.#cluster, need);
    this.#answers.set(key, answer);
    return answer;
  }
}
