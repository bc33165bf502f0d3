import type { FeatureDefinition } from "../common/definition";
import { lintTriggers } from "./lint";
import { EVENT_SOURCE, SENSOR } from "./spec/kinds";

export const trigger: FeatureDefinition = {
  name: "trigger",
  title: "Triggers",
  kinds: [SENSOR, EVENT_SOURCE],
  actsOnWorkloads: false,
  lint: lintTriggers,
  annotations: [],
};
