import type { FeatureDefinition } from "./common/definition";
import { reflect } from "./reflect/definition";
import { reload } from "./reload/definition";
import { rollout } from "./rollout/definition";
import { trigger } from "./trigger/definition";

/** Every feature that the editor and the CLI know. To add one, write its `definition.ts` and list it here. */
export const FEATURES: readonly FeatureDefinition[] = [reflect, reload, rollout, trigger];
