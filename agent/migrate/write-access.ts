import * as v from "valibot";
import { ApiError } from "../../shared/kube/errors";
import type { Resource } from "../../shared/kube/resources";
import { Emitter } from "../../shared/util/emitter";
import type { Engine } from "../engine/engine";
import type { Predecessor, Tool } from "./predecessor";

const REVIEWS: Resource = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "LocalSubjectAccessReview",
  plural: "localsubjectaccessreviews",
  namespaced: true,
};
const Review = v.object({ status: v.object({ allowed: v.boolean() }) });

/** A right without which the tool cannot do its work. */
const NEEDED: Record<Tool, { verb: string; group: string; resource: string }> = {
  Reflector: { verb: "patch", group: "", resource: "secrets" },
  Reloader: { verb: "patch", group: "apps", resource: "deployments" },
};

/** RBAC is not watched, so an answer of this age is asked for again when a write depends on it. */
export const MAX_ANSWER_AGE_MS = 30_000;
const RETRY_MS = 5000;

export interface AccessQuestion {
  predecessor: Predecessor;
  namespace: string;
}

/** With neither field, the first answer has not come yet. */
export interface AccessAnswer {
  allowed?: boolean;
  error?: unknown;
}

interface Entry extends AccessQuestion, AccessAnswer {
  /** Undefined while it is being asked. */
  answeredAt?: number;
}

/** Asks the API server whether the ServiceAccount of a Reflector or a Reloader may write in a namespace. */
export class WriteAccess {
  readonly changed = new Emitter();
  readonly #engine: Engine;
  #entries = new Map<string, Entry>();
  /** The last request for each namespace of predecessors. Each has one at a time, and so delays no other. */
  readonly #lastRequests = new Map<string, Promise<void>>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  get hasAnswers(): boolean {
    return [...this.#entries.values()].every(({ allowed, error }) => allowed !== undefined || error);
  }

  /** Asks the questions that are new, and forgets all but these. */
  track(questions: readonly AccessQuestion[]): void {
    const before = this.#entries;
    this.#entries = new Map(questions.map((one) => [keyOf(one), before.get(keyOf(one)) ?? { ...one }]));
    for (const [key, entry] of this.#entries) if (!before.has(key)) this.#enqueue(entry);
  }

  answerTo(question: AccessQuestion): AccessAnswer {
    return this.#entries.get(keyOf(question)) ?? {};
  }

  /** Asks again if the answer is old. The old one applies until then. */
  refresh(question: AccessQuestion): void {
    const entry = this.#entries.get(keyOf(question));
    if (entry?.answeredAt !== undefined && performance.now() - entry.answeredAt >= MAX_ANSWER_AGE_MS)
      this.#enqueue(entry);
  }

  #enqueue(entry: Entry): void {
    entry.answeredAt = undefined;
    const home = entry.predecessor.object.namespace ?? "";
    const request = (this.#lastRequests.get(home) ?? Promise.resolve()).then(async () => {
      if (this.#entries.get(keyOf(entry)) === entry && !this.#engine.stopping.aborted) await this.#ask(entry);
      if (this.#lastRequests.get(home) !== request) return;
      this.#lastRequests.delete(home);
      this.changed.emit();
    });
    this.#lastRequests.set(home, request);
  }

  async #ask(entry: Entry): Promise<void> {
    const { predecessor, namespace } = entry;
    const { tool, object, serviceAccount } = predecessor;
    const spec = {
      user: `system:serviceaccount:${object.namespace}:${serviceAccount}`,
      groups: [
        "system:authenticated",
        "system:serviceaccounts",
        `system:serviceaccounts:${object.namespace}`,
      ],
      resourceAttributes: { ...NEEDED[tool], namespace },
    };
    const body = { apiVersion: REVIEWS.apiVersion, kind: REVIEWS.kind, metadata: { namespace }, spec };
    const { client, stopping } = this.#engine;
    try {
      const review = await client.ask({
        resource: REVIEWS,
        namespace,
        body,
        cause: object,
        signal: stopping,
      });
      entry.allowed = v.parse(Review, review).status.allowed;
      entry.error = undefined;
    } catch (error) {
      entry.error = error;
      const isRefused = error instanceof ApiError && error.status < 500 && error.status !== 429;
      if (!isRefused) return void setTimeout(() => this.#enqueue(entry), RETRY_MS).unref();
    }
    entry.answeredAt = performance.now();
  }
}

function keyOf({ predecessor: { tool, object, serviceAccount }, namespace }: AccessQuestion): string {
  return `${tool} ${object.namespace}/${serviceAccount} ${namespace}`;
}
