import { EvaluationError } from "../../../util/interpreter/errors";
import { type JsonObject, member } from "../../../util/interpreter/json";
import { listOf } from "../../../util/text";
import type { EventsByDependency, TriggerEvent } from "../events/event";
import { ParameterResolver } from "../events/parameter-resolver";
import { type DryRunCluster, MissingKeyError } from "../interfaces/cluster";
import type { DryRunContext } from "../interfaces/trigger-type";
import { describeCondition, namesIn, outstanding } from "../language/condition";
import type { SensorSpec, Trigger } from "../spec/sensor";
import { filterEvent, type ScriptRunner } from "./filter";
import { resolveAction } from "./resolve-action";
import { sampleEvent } from "./sample";

export interface TriggerDryRunInput {
  sensor: { namespace: string; name: string };
  spec: SensorSpec;
  /** A payload for each dependency that is to have an event. */
  sample: JsonObject;
  /** By the index of a dependency, a sentence on why it would get no event, or on why that is not known. */
  sources?: ReadonlyMap<number, { isCertain: boolean; message: string }>;
  scripts: ScriptRunner;
  /** Undefined with no connection. */
  cluster: DryRunCluster | undefined;
  now: number;
}

/** The lines above the result. `context` is that of the cluster which checked the writes, if one did. */
export function describeDryRun(
  { namespace, name }: TriggerDryRunInput["sensor"],
  { account }: SensorSpec,
  context: string | undefined,
): string[] {
  const where = context === undefined ? "with no cluster" : `in ${context}`;
  const rights = `A dry run has your rights. The Sensor will have those of the ServiceAccount ${account}.`;
  return [
    `Sensor ${namespace}/${name}, tested ${where}. Nothing was changed.`,
    ...(context === undefined ? [] : [rights]),
  ];
}

/** Takes sample events through the agent's own code, and returns lines that show what each trigger would send. */
export async function dryRunTrigger(input: TriggerDryRunInput): Promise<string[]> {
  const { spec, sample, scripts, now } = input;
  const events = new Map<string, TriggerEvent>();
  const lines = ["Events"];
  for (const [index, dependency] of spec.dependencies.entries()) {
    const source = input.sources?.get(index);
    if (source?.isCertain) {
      lines.push(`  ${dependency.name}: no event would come. ${source.message}`);
      continue;
    }
    const payload = member(sample, dependency.name);
    const result =
      payload === undefined
        ? undefined
        : await filterEvent(dependency, sampleEvent(dependency, payload, now), scripts);
    if (!result) lines.push(`  ${dependency.name}: not in the sample`);
    else if ("dropped" in result)
      lines.push(
        `  ${dependency.name}: dropped: ${result.dropped.reason}`,
        ...indented(result.dropped.detail, 4),
      );
    else {
      events.set(dependency.name, result.event);
      lines.push(
        `  ${dependency.name}: passed`,
        ...result.warnings.map((warning) => `    though ${warning}`),
      );
      if (dependency.transform) lines.push(`    transformed to ${result.event.data}`);
      if (source) lines.push(`    ${source.message}`);
    }
  }
  const unknownKeys = Object.keys(sample).filter(
    (name) => !spec.dependencies.some((dependency) => dependency.name === name),
  );
  if (unknownKeys.length > 0)
    lines.push(`  The sample's keys must be names of dependencies, unlike ${listOf(unknownKeys)}.`);

  for (const trigger of spec.triggers) {
    const firing = await dryRunFiring(trigger, events, input);
    lines.push("", `Trigger ${trigger.name}`, ...firing.map((line) => `  ${line}`));
  }
  return lines;
}

async function dryRunFiring(
  trigger: Trigger,
  events: EventsByDependency,
  { sensor, cluster, now }: TriggerDryRunInput,
): Promise<string[]> {
  const awaited = outstanding(trigger.condition, (name) => events.has(name));
  if (awaited) return [`Would not fire: it is waiting for ${describeCondition(awaited)}.`];
  const resolver = new ParameterResolver(
    new Map([...events].filter(([name]) => namesIn(trigger.condition).includes(name))),
  );
  let request: string[] = [];
  const showRequest: DryRunContext["showRequest"] = (requestLine, ...contents) => {
    request = [requestLine, ...contents.flatMap((text) => indented(text, 2))];
  };
  try {
    const { type, spec } = resolveAction(trigger, resolver);
    const outcome = await type.dryRun(spec, {
      sensor,
      trigger: trigger.name,
      resolver,
      now,
      cluster,
      showRequest,
    });
    return [...request, outcome];
  } catch (error) {
    if (error instanceof EvaluationError)
      return [...request, `Would fail: ${error.message}.`, ...indented(error.detail, 2)];
    if (error instanceof MissingKeyError) return [...request, `Would fail: ${error.message}.`];
    if (!cluster) throw error;
    return [...request, `Dry run failed. ${cluster.explain(error)}`];
  }
}

function indented(text: string | undefined, width: number): string[] {
  return text
    ? text
        .trimEnd()
        .split("\n")
        .map((line) => " ".repeat(width) + line)
    : [];
}
