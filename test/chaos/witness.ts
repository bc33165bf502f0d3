import { Hopeless } from "../lab/wait";
import { type Claim, type Facts, keyOf, whyFalse } from "./truth";

/** The agent needs a moment to learn of a change, and 17 s to find that a watch has gone silent. */
const FALSE_IN_SYNC_MS = 30_000;
/** The longest wait that ends by itself is the brake's, 45 s after a source's last change. */
const FALSE_PROBLEM_MS = 60_000;

const PROBLEMS = ["error", "blocked", "drifted"];
const LIVE = ["live", "not-installed"];

/** What the agent showed, and what was so, at one moment. */
export interface Look {
  at: number;
  /** Empty while the agent is down. */
  findings: object[];
  watchers: object[];
  facts: Facts;
  /** Given only while there is no fault and no edit. */
  quiet?: {
    /** All of these are true of a cluster that is right. */
    claims: Claim[];
    /** Whether a problem is one that the run has set up on purpose. */
    isExpected(finding): boolean;
  };
}

/** Compares what the agent shows with what is so, and remembers for how long they have differed. */
export class Witness {
  /** How often it has judged an `in-sync` finding on live watchers, by feature. */
  readonly judged: Record<string, number> = {};
  /** Each difference of the last look, with the time at which it was first seen. */
  #differences = new Map<string, { since: number; text: string }>();
  #verdict: string | undefined;

  observe(look: Look) {
    const before = this.#differences;
    this.#differences = new Map();
    let isOverdue = false;
    for (const { finding, why, limit } of [...this.#falseInSync(look), ...falseProblems(look)]) {
      const key = `${finding.id} ${limit}`;
      const since = before.get(key)?.since ?? look.at;
      const seconds = Math.floor((look.at - since) / 1000);
      const text = `For ${seconds} s the agent has shown ${describeFinding(finding)}, but ${why}.`;
      this.#differences.set(key, { since, text });
      isOverdue ||= look.at - since >= limit;
    }
    if (!isOverdue) return;
    const oldestFirst = [...this.#differences.values()].sort((a, b) => a.since - b.since);
    this.#verdict ??= oldestFirst.map(({ text }) => text).join("\n");
  }

  /** A lie stays one after the agent has corrected it. The error also lists what else was false at that time. */
  assertNoLie() {
    if (this.#verdict) throw new Hopeless(this.#verdict);
  }

  #falseInSync({ findings, watchers, facts }: Look) {
    const behind = watchers.filter(({ state }) => !LIVE.includes(state)).map(({ id }) => id);
    return findings
      .filter((finding) => finding.state === "in-sync" && !finding.watchers.some((id) => behind.includes(id)))
      .flatMap((finding) => {
        this.judged[finding.feature] = (this.judged[finding.feature] ?? 0) + 1;
        const why = whyFalse(finding, facts);
        return why ? [{ finding, why, limit: FALSE_IN_SYNC_MS }] : [];
      });
  }
}

function falseProblems(look: Look) {
  if (!look.quiet || look.quiet.claims.some((claim) => whyFalse(claim, look.facts))) return [];
  const why = "the cluster is right and quiet";
  return unexpectedProblems(look).map((finding) => ({ finding, why, limit: FALSE_PROBLEM_MS }));
}

export function unexpectedProblems({ findings, quiet }: Look) {
  return findings.filter((finding) => PROBLEMS.includes(finding.state) && !quiet.isExpected(finding));
}

export function describeFinding({ feature, object, state, reason, message }) {
  return `${keyOf(object)} as ${state} (${feature}, ${reason}: "${message}")`;
}
