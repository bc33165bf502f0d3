import type { StringMap } from "../../../kube/objects";
import { isObject, type JsonObject } from "../../../util/interpreter/json";
import { typoOf } from "../../common/lint";
import type { FieldIndex } from "../fields/field-facts";
import { type Parameter, readParameters, unknownDependency } from "../fields/parameters";
import { type ParsedSpec, parseSpec, type SpecField } from "../fields/spec-field";
import type { TriggerType } from "../interfaces/trigger-type";
import { namesIn, parseCondition, type TriggerCondition } from "../language/condition";
import { parseCron, parseTimezone, type Schedule } from "../language/schedule";
import { TRIGGER_TYPES } from "../trigger-types";
import { type Dependency, readDependency } from "./dependency";
import { readAccount } from "./pod-template";
import { readUnresolvedAction, type TriggerAction, typesIn } from "./trigger-template";

export interface SensorSpec {
  account: string;
  dependencies: Dependency[];
  triggers: Trigger[];
}

export interface Trigger {
  name: string;
  type: TriggerType;
  /** The names of all the Sensor's dependencies. */
  dependencies: readonly string[];
  condition: TriggerCondition;
  resets: Schedule[];
  /** The template as it was written. `parameters` edit it for each firing, and it is then read again. */
  template: JsonObject;
  parameters: Parameter[];
  /** The template as read before parameters apply. Undefined if a parameter has to complete it first. */
  action: TriggerAction | undefined;
  retry: Backoff | undefined;
  /** The shortest time between two attempts. */
  spacingMs: number;
  atLeastOnce: boolean;
  deadLetter: Trigger | undefined;
  /** The HTTP statuses that `policy.status` counts as success. */
  allowedStatuses: number[];
  labelPolicy: { labels: StringMap; backoff: Backoff; mustAppear: boolean } | undefined;
}

export interface Backoff {
  attempts: number;
  firstWaitMs: number;
  factor: number;
  jitter: number;
}

const UNIT_MS = { Second: 1000, Minute: 60_000, Hour: 3_600_000 };
/** The limit on dependencies, and on triggers. Each of them may use a full budget of steps for one event. */
const MAX_LIST_ENTRIES = 100;
const MAX_ATTEMPTS = 10_000;

export function readSensor(manifest: unknown, index?: FieldIndex): ParsedSpec<SensorSpec> {
  return parseSpec(
    manifest,
    (root) => {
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
        triggers: triggerFields.flatMap((field) => readTrigger(field, names, false) ?? []),
      };
    },
    index,
  );
}

function readTrigger(
  field: SpecField,
  dependencies: readonly string[],
  isDeadLetter: boolean,
): Trigger | undefined {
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
  const parameters = readParameters(
    trigger.parameters.whenAbsent("the template is used as it is written"),
    dependencies,
  );
  const atLeastOnce = trigger.atLeastOnce
    .whenAbsent("a firing that waits is lost when the agent stops")
    .flag();
  if ((isDeadLetter || dlqTrigger.given) && !atLeastOnce)
    trigger.atLeastOnce.fail("InvalidField", "must be true to use a dlqTrigger");
  if (isDeadLetter && dlqTrigger.given) dlqTrigger.fail("Unsupported", "cannot be nested in a dlqTrigger");
  for (const field of isDeadLetter ? [template.at("conditions"), template.at("conditionsReset")] : []) {
    if (field.given) field.warn("IgnoredField", "has no effect in a dlqTrigger, which runs after a failure");
  }

  const policy = trigger.policy.members("k8s", "status");
  const types = typesIn(template);
  warnOfUnusedPolicy(policy.k8s, "k8s", types);
  warnOfUnusedPolicy(policy.status, "status", types);
  const fields = {
    name: template.at("name").requiredText(),
    dependencies,
    condition: readCondition(template.at("conditions"), dependencies),
    resets: template
      .at("conditionsReset")
      .items()
      .flatMap((item) => readReset(item) ?? []),
    template: isObject(template.value) ? template.value : {},
    parameters,
    action: readUnresolvedAction(template, parameters, dependencies),
    retry: trigger.retryStrategy
      .describe({ shape: "mapping" })
      .whenAbsent("a firing that fails is not tried again").given
      ? readBackoff(trigger.retryStrategy)
      : undefined,
    spacingMs: readSpacing(trigger.rateLimit.whenAbsent("the trigger fires as often as events come")),
    atLeastOnce,
    deadLetter: dlqTrigger.given && !isDeadLetter ? readTrigger(dlqTrigger, dependencies, true) : undefined,
    allowedStatuses: policy.status
      .members("allow")
      .allow.items()
      .flatMap((item) => item.integer(100, 599) ?? []),
    labelPolicy: readLabelPolicy(policy.k8s),
  };
  return types[0] && { ...fields, type: types[0] };
}

function warnOfUnusedPolicy(
  field: SpecField,
  policy: TriggerType["policy"],
  types: readonly TriggerType[],
): void {
  if (!field.given || types.every((type) => type.policy === policy)) return;
  const names = TRIGGER_TYPES.flatMap((type) => (type.policy === policy ? type.name : [])).join(" or ");
  field.warn(
    "IgnoredField",
    `has an effect only on ${/^(http|[aeiou])/.test(names) ? "an" : "a"} ${names} trigger`,
  );
}

function readCondition(field: SpecField, dependencies: readonly string[]): TriggerCondition {
  const condition = field
    .describe({ values: dependencies })
    .whenAbsent("the trigger waits for all dependencies")
    .parsed("Condition", parseCondition);
  if (condition === undefined) return { join: "and", parts: dependencies };
  for (const name of namesIn(condition)) {
    if (!dependencies.includes(name))
      field.fail("UnknownDependency", unknownDependency(name, dependencies), typoOf(name, dependencies));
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
  const unitMs =
    UNIT_MS[unit.whenAbsent("the limit is for each second").choice("Second", "Minute", "Hour") ?? "Second"];
  return field.given ? unitMs / (requestsPerUnit.required().integer(1, 1e9) ?? 1) : 0;
}

function readLabelPolicy(field: SpecField): Trigger["labelPolicy"] {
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

/** Reports an error on each name that an earlier field already has. */
function requireUnique(names: readonly SpecField[]): void {
  const seen = new Set<unknown>();
  for (const name of names) {
    if (name.given && seen.has(name.value)) name.fail("DuplicateName", `repeats the name ${name.text()}`);
    seen.add(name.value);
  }
}
