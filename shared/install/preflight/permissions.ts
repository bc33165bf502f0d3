import * as v from "valibot";
import { mayI, REVIEWS_AT_ONCE } from "../../client/cluster/access";
import type { Cluster } from "../../client/cluster/cluster";
import type { ObjectRef } from "../../kube/objects";
import { describeNeeds, type Need, needOn, needsToGrant } from "../../kube/rbac";
import { RBAC_GROUP, WithRules } from "../chart/roles";
import { type Manifest, refTo } from "../objects/manifest";

/** Nothing was changed. The message says why not, and `lines` list the particulars. */
export class Refusal extends Error {
  readonly lines: readonly string[];

  constructor(message: string, lines: readonly string[]) {
    super(message);
    this.lines = lines;
  }
}

/** Gathers all that the user lacks, so that one refusal can list it. */
export class RightsCheck {
  readonly #cluster: Cluster;
  readonly #answers = new Map<string, Promise<boolean>>();
  readonly #missing: Need[] = [];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async need(needs: readonly Need[]): Promise<void> {
    if (await this.#may({ verb: "*", group: "*", resource: "*" })) return;
    for (let start = 0; start < needs.length; start += REVIEWS_AT_ONCE) {
      const batch = needs.slice(start, start + REVIEWS_AT_ONCE);
      const allowed = await Promise.all(batch.map((need) => this.#may(need)));
      this.#missing.push(...batch.filter((_, index) => !allowed[index]));
    }
  }

  async needOn(ref: ObjectRef, verbs: readonly string[]): Promise<void> {
    const resource = await this.#cluster.discovery.resolve(ref);
    await this.need(verbs.map((verb) => needOn(resource, verb, ref.namespace, ref.name)));
  }

  async needToApply(manifest: Manifest): Promise<void> {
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
    if (!mayGrantAnything) await this.need(needsToGrant(manifest.rules, ref.namespace));
  }

  /** Throws if anything is missing. */
  conclude(): void {
    if (this.#missing.length === 0) return;
    throw new Refusal(
      `Nothing was changed, because you lack these rights in ${this.#cluster.context}:`,
      describeNeeds(this.#missing),
    );
  }

  #may(need: Need): Promise<boolean> {
    const key = JSON.stringify(need);
    const answer = this.#answers.get(key) ?? mayI(this.#cluster, need);
    this.#answers.set(key, answer);
    return answer;
  }
}
