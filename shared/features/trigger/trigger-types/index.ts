import type { TriggerType } from "../interfaces/trigger-type";
import { argoWorkflowTrigger } from "./argo-workflow";
import { httpTrigger } from "./http";
import { k8sTrigger } from "./k8s";
import { logTrigger } from "./log";
import { slackTrigger } from "./slack";

/** The types of trigger that Undrift runs. A Sensor with any other type is refused. */
export const TRIGGER_TYPES: readonly TriggerType[] = [
  k8sTrigger,
  argoWorkflowTrigger,
  httpTrigger,
  logTrigger,
  slackTrigger,
];
