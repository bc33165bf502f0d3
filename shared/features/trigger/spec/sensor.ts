import type { StringMap } from "../../../kube/objects";
import { isObject, type JsonObject } from "../../../util/interpreter/json";
import { namesIn, parseCondition, type TriggerCondition } from "../language/condition";
import { parseCron, parseTimezone, type Schedule } from "../language/schedule";
import { type Action, filledBy, readAction } from "../trigger-types/k8s/spec";
import { readAccount, requireUnique } from "./common";
import { type Dependency, readDependency } from "./dependency";
import { parseSpec, type ParsedSpec, type SpecField } from "../fields/spec-field";
import { type Parameter, readParameters, unknownDependency } from "../fields/parameters";

export interface SensorSpec {
  account: string;
  dependencies: Dependency[];
  triggers: Trigger[];
}

export interface Trigger {
  name: string;
  /** The names of all the Sensor's dependencies. */
  dependencies: readonly string[];
  condition: TriggerCondition;
  resets: Schedule[];
  /** As it was written. `parameters` edit it, and it is then read again. */
  template: JsonObject;
  parameters: Parameter[];
  /** What the template does before that. Undefined if a parameter has to complete it first. */
  action: Action | undefined;
  retry: Backoff | undefined;
  /** The shortest time between two attempts. */
  spacingMs: number;
  atLeastOnce: boolean;
  deadLetter: Trigger | undefined;
  /** The HTTP statuses that count as success. Any does, if there are none. */
  allowedStatuses: number[];
  awaitedLabels: { labels: StringMap; backoff: Backoff; mustAppear: boolean } | undefined;
}

export interface Backoff {
  attempts: number;
  firstWaitMs: number;
  factor: number;
  jitter: number;
}

const UNIT_MS = { Second: 1000, Minute: 60_000, Hour: 3_600_000 };
/** Of dependencies, and of triggers. Each may take its own share of work for one event. */
const MAX_LIST_ENTRIES = 100;
const MAX_ATTEMPTS = 10_000;

export function readSensor(manifest: unknown): ParsedSpec<SensorSpec> {
  return parseSpec(manifest, (root) => {
    const spec = root
      .at("spec")
      .members(
        "dependencies",
        "triggers",
        "template",
        "eventBusName",
        "replicas",
        "revisionHistoryLimit",
        "loggingFields",
        "errorOnFailedRound",
      );
    if (spec.errorOnFailedRound.flag())
      spec.errorOnFailedRound.warn("IgnoredField", "has no effect: the Sensor goes on after a failure");
    if (spec.loggingFields.given)
      spec.loggingFields.warn("IgnoredField", "has no effect: the agent has one log");

    const dependencyFields = spec.dependencies.nonEmptyItems(MAX_LIST_ENTRIES);
    const triggerFields = spec.triggers.nonEmptyItems(MAX_LIST_ENTRIES);
    requireUnique(dependencyFields.map((field) => field.at("name")));
    requireUnique(triggerFields.map((field) => field.at("template").at("name")));
    const dependencies = dependencyFields.map(readDependency);
    const names = dependencies.map(({ name }) => name);
    return {
      account: readAccount(spec.template),
      dependencies,
      triggers: triggerFields.map((field) => readTrigger(field, names, false)),
    };
  });
}

/** Reads a template that parameters have edited. */
export function rereadAction(
  template: unknown,
  dependencies: readonly string[],
  isFinal: boolean,
): ParsedSpec<Action | undefined> {
  return parseSpec(template, (field) =>
    isFinal ? readAction(field, dependencies) : readUnfinishedAction(field, [], dependencies),
  );
}

function readTrigger(field: SpecField, dependencies: readonly string[], isDeadLetter: boolean): Trigger {
  const trigger = field.members(
    "template",
    "parameters",
    "policy",
    "retryStrategy",
    "rateLimit",
    "atLeastOnce",
    "dlqTrigger",
  );
  const { template, dlqTrigger } = trigger;
  const parameters = readParameters(trigger.parameters, dependencies);
  const atLeastOnce = trigger.atLeastOnce.flag();
  if ((isDeadLetter || dlqTrigger.given) && !atLeastOnce)
    trigger.atLeastOnce.fail("InvalidField", "must be true to use a dlqTrigger");
  if (isDeadLetter && dlqTrigger.given) dlqTrigger.fail("Unsupported", "cannot be nested in a dlqTrigger");
  for (const field of isDeadLetter ? [template.at("conditions"), template.at("conditionsReset")] : []) {
    if (field.given) field.warn("IgnoredField", "has no effect in a dlqTrigger, which runs after a failure");
  }

  const policy = trigger.policy.members("k8s", "status");
  const isOneOf = (...types: string[]): boolean => types.some((type) => template.at(type).given);
  if (policy.k8s.given && isOneOf("http", "log"))
    policy.k8s.warn("IgnoredField", "has an effect only on a k8s or argoWorkflow trigger");
  if (policy.status.given && isOneOf("k8s", "argoWorkflow", "log"))
    policy.status.warn("IgnoredField", "has an effect only on an http trigger");
  return {
    name: template.at("name").requiredText(),
    dependencies,
    condition: readCondition(template.at("conditions"), dependencies),
    resets: template
      .at("conditionsReset")
      .items()
      .flatMap((item) => readReset(item) ?? []),
    template: isObject(template.value) ? template.value : {},
    parameters,
    action: readUnfinishedAction(template, parameters, dependencies),
    retry: trigger.retryStrategy.given ? readBackoff(trigger.retryStrategy) : undefined,
    spacingMs: readSpacing(trigger.rateLimit),
    atLeastOnce,
    deadLetter: dlqTrigger.given && !isDeadLetter ? readTrigger(dlqTrigger, dependencies, true) : undefined,
    allowedStatuses: policy.status
      .members("allow")
      .allow.items()
      .flatMap((item) => item.integer(100, 599) ?? []),
    awaitedLabels: readLabelPolicy(policy.k8s),
  };
}

/** A field that a parameter fills may hold anything until then. */
function readUnfinishedAction(
  template: SpecField,
  parameters: readonly Parameter[],
  dependencies: readonly string[],
): Action | undefined {
  const httpParameters =
    parseSpec(template.at("http").at("parameters").value, (list) => readParameters(list, dependencies))
      .spec ?? [];
  const [inTemplate, inHttp] = [filledBy(parameters), filledBy(httpParameters)];
  return template.ignoringLints(
    (path) => inTemplate(path) || (path[0] === "http" && inHttp(path.slice(1))),
    (field) => readAction(field, dependencies),
  );
}

function readCondition(field: SpecField, dependencies: readonly string[]): TriggerCondition {
  const condition = field.parsed("Condition", parseCondition);
  if (condition === undefined) return { join: "and", parts: dependencies };
  for (const name of namesIn(condition)) {
    if (!dependencies.includes(name)) field.fail("UnknownDependency", unknownDependency(name, dependencies));
  }
  return condition;
}

function readReset(field: SpecField): Schedule | undefined {
  const { cron, timezone } = field.members("byTime").byTime.members("cron", "timezone");
  const zone = timezone.parsed("Timezone", parseTimezone);
  return cron.required().parsed("Cron", (text) => parseCron(text, zone));
}

function readBackoff(field: SpecField): Backoff {
  const { steps, duration, factor, jitter } = field.members("steps", "duration", "factor", "jitter");
  const isNanoseconds = typeof duration.value === "number";
  return {
    attempts: steps.integer(0, MAX_ATTEMPTS) || 5,
    firstWaitMs: (isNanoseconds ? (duration.integer(0, 1e15) ?? 0) / 1e6 : duration.duration()) ?? 1000,
    factor: factor.number(0, 1000) || 1,
    jitter: jitter.number(0, 1000) ?? 1,
  };
}

function readSpacing(field: SpecField): number {
  const { unit, requestsPerUnit } = field.members("unit", "requestsPerUnit");
  const unitMs = UNIT_MS[unit.choice("Second", "Minute", "Hour") ?? "Second"];
  return field.given ? unitMs / (requestsPerUnit.required().integer(1, 1e9) ?? 1) : 0;
}

function readLabelPolicy(field: SpecField): Trigger["awaitedLabels"] {
  const { labels, backoff, errorOnBackoffTimeout } = field.members(
    "labels",
    "backoff",
    "errorOnBackoffTimeout",
  );
  const policy = {
    labels: labels.textMap(),
    backoff: readBackoff(backoff),
    mustAppear: errorOnBackoffTimeout.flag(),
  };
  return Object.keys(policy.labels).length > 0 ? policy : undefined;
}
