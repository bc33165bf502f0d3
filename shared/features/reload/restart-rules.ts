import type { ReloaderKeys, ReloadRules, SourceAnnotations } from "./annotations";
import type { LocalSourceRef } from "./references";

// The rules that say whether a change to a source restarts a workload. When it does is decided in plan/.

/** The rule that applies to one workload and one source. It is also the reason in the log. */
export type RestartDecision = (typeof RESTARTING)[number] | NoRestartDecision;

const RESTARTING = ["Named", "Matched", "Auto", "AutoReloadAll"] as const;

export type NoRestartDecision =
  | "SourceKindOff"
  | "SourceNotSelected"
  | "SourceIgnored"
  | "SourceExcluded"
  | "NotReferenced"
  | "NoMatch"
  | "AutoOff"
  | "NotAsked";

/** What the rules need to know of one workload and one source. */
export interface RestartRuleInput {
  name: string;
  rules: ReloadRules;
  source: SourceAnnotations;
  /** An entry of the `reload` key matches the name. */
  named: boolean;
  referenced: boolean;
  /** The agent follows this kind of source. */
  kindOn: boolean;
  /** The source passes `--resource-label-selector`. */
  selected: boolean;
  autoReloadAll: boolean;
}

/** The first rule that applies wins. */
export function decideRestart({ name, rules, source, ...input }: RestartRuleInput): RestartDecision {
  if (!input.kindOn) return "SourceKindOff";
  if (!input.selected) return "SourceNotSelected";
  if (source.ignore) return "SourceIgnored";
  if (rules.excluded.includes(name)) return "SourceExcluded";
  if (input.named) return "Named";
  if (!input.referenced) return "NotReferenced";
  if (rules.search && source.match) return "Matched";
  if (rules.auto) return "Auto";
  if (rules.auto === undefined && input.autoReloadAll) return "AutoReloadAll";
  if (rules.search) return "NoMatch";
  return rules.auto === false ? "AutoOff" : "NotAsked";
}

export function restarts(decision: RestartDecision): decision is (typeof RESTARTING)[number] {
  return RESTARTING.some((rule) => rule === decision);
}

/** Completes "A change restarts it, because" or "A change restarts nothing, because". */
export function explainDecision(
  decision: RestartDecision,
  { kind }: LocalSourceRef,
  keys: ReloaderKeys,
): string {
  const kindOff =
    kind === "SecretProviderClass"
      ? "the agent runs without --enable-csi-integration"
      : `--resources-to-ignore lists ${kind}s`;
  const reasons: Record<RestartDecision, string> = {
    Named: `${keys.reload[kind]} names it`,
    Matched: `it has ${keys.match} and the workload has ${keys.search}`,
    Auto: "the pods use it and auto is true",
    AutoReloadAll: "the pods use it and the agent runs with --auto-reload-all",
    SourceKindOff: kindOff,
    SourceNotSelected: "its labels do not pass --resource-label-selector",
    SourceIgnored: `it has ${keys.ignore}`,
    SourceExcluded: `${keys.exclude[kind]} lists it`,
    NotReferenced: "no container mounts it or reads it into its environment",
    NoMatch: `the workload has ${keys.search} and it lacks ${keys.match}: "true"`,
    AutoOff: "the value of auto does not mean true",
    NotAsked: `the workload has no auto for ${kind}s, and ${keys.reload[kind]} does not name it`,
  };
  return reasons[decision];
}
