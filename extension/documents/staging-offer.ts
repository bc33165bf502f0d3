import type { Impact } from "../../shared/client/explain/impact";
import { RELOAD_CANARY } from "../../shared/features/reload/annotations";
import { planFix } from "../../shared/manifests/lint/fix";
import { featureLocationsOf } from "../../shared/manifests/parse/feature-locations";
import type { Manifest } from "../../shared/manifests/parse/manifest";
import type { Finding } from "../../shared/protocol/findings";
import { membersOf } from "../../shared/protocol/members";
import type { AgentInfo } from "../../shared/protocol/messages";
import { valueAt } from "../../shared/util/values";
import type { Fix } from "./fixes";

const MIN_RESTARTS = 5;

/** Offers a canary for a source whose every change restarts many workloads at once. */
export function stagingOffer(
  manifest: Manifest,
  findings: readonly Finding[],
  impact: Impact | undefined,
  agent: AgentInfo | undefined,
): Fix[] {
  if (!agent || !impact || impact.restarts.length < MIN_RESTARTS) return [];
  const isMirror = findings.some(({ parent }) => parent);
  const isStaged = findings.some(({ reason, staging }) => staging || reason === "Staged");
  // An agent that cannot stage a change streams no such setting.
  const isOffByDefault = membersOf(agent).some(
    (member) => valueAt(member.agent?.settings, ["reload", "staging", "canaries"]) === 0,
  );
  if (isMirror || isStaged || !isOffByDefault) return [];

  const fix = { key: RELOAD_CANARY, value: "1" };
  const planned = planFix(manifest, fix);
  if (!planned || planned.replaces) return [];
  const title = "Try changes on one workload first";
  return [{ ...fix, id: fix.key, title, edit: planned.edit, siteLine: featureLocationsOf(manifest)[0].line }];
}
