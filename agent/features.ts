import type { Feature } from "./engine/feature";
import { reflect } from "./reflect/feature";
import { reload } from "./reload/feature";
import { ReplacementRequests } from "./replace/requests";
import { rollout } from "./rollout/feature";
import { trigger } from "./trigger/feature";

/** A new set for each run of the agent, because two of them share state. */
export function createFeatures(): readonly Feature[] {
  const replacements = new ReplacementRequests();
  return [reflect, reload(replacements), rollout(replacements), trigger];
}
