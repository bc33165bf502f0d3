import type { Feature } from "./engine/feature";
import { reflect } from "./reflect/feature";
import { reload } from "./reload/feature";
import { ReplacementRequests } from "./replace/requests";
import { evictableKinds, rollout } from "./rollout/feature";
import { trigger } from "./trigger/feature";

/** A new set for each run of the agent, because two of them share state. They can be set up in any order. */
export function createFeatures(): readonly Feature[] {
  const requests = new ReplacementRequests();
  return [reflect, reload(requests, evictableKinds), rollout(requests), trigger];
}
