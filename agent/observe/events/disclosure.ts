import type { Finding } from "../../../shared/protocol/findings";
import type { Problem } from "../../../shared/protocol/problem-event";

type Words = Pick<Problem, "summary" | "message">;

/** What stands in a mirror's way in its own namespace. Any other reason would tell of its source. */
const OF_MIRRORS: Readonly<Record<string, Words>> = {
  NameTaken: {
    summary: "name is taken",
    message:
      "A source in another namespace would be mirrored under this name; rename or delete this object to get it.",
  },
  MirrorImmutable: {
    summary: "differs, and is immutable",
    message: "The mirror is out of date but immutable; delete it.",
  },
  TypeMismatch: {
    summary: "has another type",
    message: "The mirror's type does not fit its source; delete it.",
  },
  MayBeForeign: {
    summary: "unwanted, but may be someone's own",
    message: "Its source no longer wants this mirror; delete it, or remove its reflector annotations.",
  },
  QuotaExceeded: {
    summary: "quota exceeded",
    message: "A quota of this namespace keeps the mirror from being written.",
  },
  Rejected: { summary: "rejected by the API server", message: "The API server refuses to store the mirror." },
  Braked: { summary: "keeps being changed back", message: "Another client keeps changing the mirror back." },
};

const ASK = "Someone who may port-forward to the agent can see why.";

/** `shop/web`, but not `undrift.dev/paused`. It also takes in the likes of `apps/v1`, which does no harm. */
const QUALIFIED_NAME = /(?<![\w./-])([a-z\d-]+)\/[a-z\d]/g;

/** A problem as it may be told to whoever reads Events in its object's namespace, and in no other. */
export function disclose(finding: Finding): Problem {
  const { object, parent, related, feature, state, reason, summary, message, since, fix } = finding;
  const isElsewhere = (namespace: string | undefined): boolean =>
    namespace !== undefined && namespace !== object.namespace;
  const named = Array.from(`${summary} ${message}`.matchAll(QUALIFIED_NAME), ([, namespace]) => namespace);
  const facts = { feature, state, reason, since };
  if (![parent?.namespace, ...related.map(({ namespace }) => namespace), ...named].some(isElsewhere)) {
    return { ...facts, summary, message, fix };
  }
  if (reason === "Paused") return { ...facts, summary: "paused", message: `A pause holds a write. ${ASK}` };
  if (feature !== "reflect") {
    return {
      ...facts,
      summary: reason,
      message: `It is ${state}, for a reason that involves another namespace. ${ASK}`,
    };
  }

  const own = parent && Object.hasOwn(OF_MIRRORS, reason) ? OF_MIRRORS[reason] : undefined;
  if (own) return { ...facts, ...own };
  // One reason, state and time for all, or a mirror would be a way to ask whether a Secret exists elsewhere.
  const vague = { feature, state: "blocked", since: "" } as const;
  return parent
    ? {
        ...vague,
        reason: "MirrorNotUpdated",
        summary: "mirror is not kept current",
        message: `The mirror is not kept current; check that its source exists and allows this namespace. ${ASK}`,
      }
    : {
        ...vague,
        reason: "MirrorsBehind",
        summary: "a mirror is not kept current",
        message: `A mirror of it in another namespace is not kept current. ${ASK}`,
      };
}
