import { stringify } from "yaml";
import { describeRef } from "../../../kube/objects";
import { EventFault } from "../../../util/interpreter/errors";
import { type JsonObject, member } from "../../../util/interpreter/json";
import { listOf } from "../../../util/text";
import { isRecord } from "../../../util/values";
import { describeCondition, namesIn, outstanding } from "../language/condition";
import type { ObjectAction } from "../trigger-types/k8s/spec";
import type { KeyRef } from "../spec/common";
import type { HttpAction } from "../trigger-types/http/spec";
import type { SensorSpec, Trigger } from "../spec/sensor";
import { applyObject, type ObjectWrite, type TriggerCluster } from "../trigger-types/k8s/apply";
import type { EventsByDependency, TriggerEvent } from "../events/event";
import { filterEvent, type ScriptRunner } from "./filter";
import { ParameterResolver } from "../events/parameter-resolver";
import { actionFor, httpRequestFor, MissingKeyError } from "./resolve-action";
import { sampleEvent } from "./sample";

/** A cluster that checks writes and stores none. */
export interface DryRunCluster extends TriggerCluster {
  /** `DELETE /api/v1/persistentvolumes/acme` */
  requestLine(write: ObjectWrite): Promise<string>;
  /** One sentence on why a request failed. */
  explain(error: unknown): string;
}

export interface TriggerDryRunInput {
  sensor: { namespace: string; name: string };
  spec: SensorSpec;
  /** A payload for each dependency that is to have an event. */
  sample: JsonObject;
  scripts: ScriptRunner;
  /** Undefined with no connection. */
  cluster: DryRunCluster | undefined;
  now: number;
}

const UNCONNECTED: DryRunCluster = {
  isNamespaced: async () => true,
  get: async ({ name }) => ({ metadata: { name, uid: "", resourceVersion: "" } }),
  write: async () => undefined,
  requestLine: async ({ verb, target }) => `${verb} ${target.kind} ${target.name}`.trim(),
  explain: String,
};

/** Takes sample events through the agent's own code, and tells what each trigger would send. */
export async function dryRunTrigger(rehearsal: TriggerDryRunInput): Promise<string[]> {
  const { spec, sample, scripts, now } = rehearsal;
  const events = new Map<string, TriggerEvent>();
  const lines = ["Events"];
  for (const dependency of spec.dependencies) {
    const payload = member(sample, dependency.name);
    const admission =
      payload === undefined
        ? undefined
        : await filterEvent(dependency, sampleEvent(dependency, payload, now), scripts);
    if (!admission) lines.push(`  ${dependency.name}: not in the sample`);
    else if ("objection" in admission)
      lines.push(
        `  ${dependency.name}: dropped: ${admission.objection.reason}`,
        ...indented(admission.objection.detail, 4),
      );
    else {
      events.set(dependency.name, admission.event);
      lines.push(
        `  ${dependency.name}: passed`,
        ...admission.warnings.map((warning) => `    though ${warning}`),
      );
      if (dependency.transform) lines.push(`    transformed to ${admission.event.data}`);
    }
  }
  const strangers = Object.keys(sample).filter(
    (name) => !spec.dependencies.some((dependency) => dependency.name === name),
  );
  if (strangers.length > 0)
    lines.push(`  The sample's keys must be names of dependencies, unlike ${listOf(strangers)}.`);

  for (const trigger of spec.triggers) {
    const told = await rehearseTrigger(trigger, events, rehearsal);
    lines.push("", `Trigger ${trigger.name}`, ...told.map((line) => `  ${line}`));
  }
  return lines;
}

async function rehearseTrigger(
  trigger: Trigger,
  events: EventsByDependency,
  rehearsal: TriggerDryRunInput,
): Promise<string[]> {
  const awaited = outstanding(trigger.condition, (name) => events.has(name));
  if (awaited) return [`Would not fire: it is waiting for ${describeCondition(awaited)}.`];
  const inputs = new ParameterResolver(
    new Map([...events].filter(([name]) => namesIn(trigger.condition).includes(name))),
  );
  const lines: string[] = [];
  try {
    const action = actionFor(trigger, inputs);
    if (action.type === "log") return [`Would log ${listOf([...inputs.events.keys()])}.`];
    if (action.type === "http") return describeCall(action, inputs);
    const verdict = await rehearseWrite(action, { ...rehearsal, trigger: trigger.name, inputs }, lines);
    return [...lines, verdict];
  } catch (error) {
    if (error instanceof EventFault)
      return [...lines, `Would fail: ${error.message}.`, ...indented(error.detail, 2)];
    if (error instanceof MissingKeyError) return [...lines, `Would fail: ${error.message}.`];
    if (!rehearsal.cluster) throw error;
    return [...lines, `Dry run failed. ${rehearsal.cluster.explain(error)}`];
  }
}

/** Puts the request in `lines` before it is sent, so that it is shown also if it is refused. */
async function rehearseWrite(
  action: ObjectAction,
  firing: TriggerDryRunInput & { trigger: string; inputs: ParameterResolver },
  lines: string[],
): Promise<string> {
  if (!firing.cluster && (action.live || "configMap" in action.source))
    return "Connect to see this request, which is built from a live object.";
  const stage = firing.cluster ?? UNCONNECTED;
  const { outcome, target } = await applyObject(action, firing, {
    isNamespaced: (type) => stage.isNamespaced(type),
    get: (object) => stage.get(object),
    write: async (write) => {
      const body =
        write.body === undefined
          ? undefined
          : stringify(masked(write), { version: "1.1", aliasDuplicateObjects: false });
      lines.splice(0, lines.length, await stage.requestLine(write), ...indented(body, 2));
      return stage.write(write);
    },
  });
  if (!firing.cluster) return "Not checked: connect for a dry run on the API server.";
  return `Dry run: ${describeRef(target)} ${outcome.startsWith("already") ? "is" : "would be"} ${outcome}.`;
}

/** An update carries the live object, and a Secret's values are never shown. */
function masked({ target, body }: ObjectWrite): unknown {
  if (!isRecord(body) || !isRecord(body.metadata)) return body;
  const { managedFields: _unread, ...metadata } = body.metadata;
  if (target.kind !== "Secret") return { ...body, metadata };
  const hidden = (map: unknown, isHidden = (_key: string) => true): unknown =>
    isRecord(map)
      ? Object.fromEntries(
          Object.entries(map).map(([key, value]) => [key, isHidden(key) ? "[hidden]" : value]),
        )
      : undefined;
  const annotations = hidden(metadata.annotations, (key) => /last-applied|original/.test(key));
  return {
    ...body,
    metadata: { ...metadata, annotations },
    data: hidden(body.data),
    stringData: hidden(body.stringData),
  };
}

function describeCall(action: HttpAction, inputs: ParameterResolver): string[] {
  const { method, url, headers, secureHeaders, basicAuth, body } = httpRequestFor(action, inputs);
  const origin = ({ kind, name, key }: KeyRef): string => `[${key} of the ${kind} ${name}]`;
  return [
    `${method} ${url.href}`,
    ...[...headers].map(([name, value]) => `  ${name}: ${value}`),
    ...secureHeaders.map(({ name, from }) => `  ${name.toLowerCase()}: ${origin(from)}`),
    ...(basicAuth ? ["  authorization: Basic [from Secrets]"] : []),
    ...indented(body, 2),
    "Not sent: an HTTP request has no dry run.",
  ];
}

function indented(text: string | undefined, width: number): string[] {
  return text
    ? text
        .trimEnd()
        .split("\n")
        .map((line) => " ".repeat(width) + line)
    : [];
}
