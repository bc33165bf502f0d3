import { namesIn, outstanding } from "../../../shared/features/trigger/language/condition";
import { type Sandbox, SandboxUnavailable } from "../../../shared/features/trigger/sandbox/sandbox";
import { filledBy } from "../../../shared/features/trigger/trigger-types/k8s/spec";
import { scriptsOf } from "../../../shared/features/trigger/spec/dependency";
import type { SensorSpec, Trigger } from "../../../shared/features/trigger/spec/sensor";
import { InvalidNameError, UnknownKindError } from "../../../shared/kube/errors";
import type { Condition } from "../../../shared/protocol/report";
import { EventFault } from "../../../shared/util/interpreter/errors";
import type { Engine } from "../../engine/engine";
import type { HttpGuard } from "../http/guard";
import type { TriggerState } from "./report";

/** Compiles each script, which only the worker can. */
export async function checkScripts(
  { dependencies }: SensorSpec,
  sandbox: Sandbox,
): Promise<Condition | undefined> {
  for (const dependency of dependencies) {
    for (const script of scriptsOf(dependency)) {
      try {
        await sandbox.check(script);
      } catch (error) {
        if (!(error instanceof EventFault)) throw error;
        const subject = `The ${script.language === "jq" ? "jq" : "Lua"} script of the dependency ${dependency.name}`;
        return error instanceof SandboxUnavailable
          ? {
              state: "blocked",
              reason: "ScriptsUnavailable",
              summary: "not run: cannot run scripts",
              message: `${subject} cannot be run: ${error.message}.`,
            }
          : {
              state: "error",
              reason: "InvalidScript",
              summary: `not run: invalid script in ${dependency.name}`,
              message: `${subject} is not valid: ${error.message}.`,
            };
      }
    }
  }
  return undefined;
}

/** Whether it ever saves events: those of a firing, or those that it holds while it waits for others. */
export function needsLedger({ atLeastOnce, condition }: Trigger): boolean {
  return atLeastOnce || namesIn(condition).some((only) => outstanding(condition, (name) => name === only));
}

/** The triggers that would fail on any event, because of their kind. */
export async function checkKinds(
  { discovery }: Engine,
  spec: SensorSpec,
  states: readonly TriggerState[],
): Promise<Condition[]> {
  const written = withDeadLetters(spec).flatMap((trigger) => {
    const type = writtenType(trigger);
    return type
      ? { name: trigger.name, type, cause: `the cluster has no kind ${type.kind} in ${type.apiVersion}` }
      : [];
  });
  const met = states.flatMap(({ name, last }) =>
    last && "cause" in last.result && last.result.unknownType
      ? { name, type: last.result.unknownType, cause: last.result.cause }
      : [],
  );
  const verdicts = new Map<string, Condition>();
  for (const { name, type, cause } of [...written, ...met]) {
    if (verdicts.has(name)) continue;
    // Discovery that does not answer says nothing about the kind, and a firing will ask again.
    const error = await discovery.resolve(type).then(
      () => undefined,
      (reason: unknown) => reason,
    );
    if (!(error instanceof UnknownKindError || error instanceof InvalidNameError)) continue;
    verdicts.set(name, {
      state: "error",
      reason: "UnknownKind",
      summary: `${name}: ${cause}`,
      message: `The trigger ${name} cannot run: ${cause}.`,
    });
  }
  return [...verdicts.values()];
}

/** The triggers that would be refused on any event, because of their host. */
export function checkHosts(guard: HttpGuard, spec: SensorSpec): Condition[] {
  return withDeadLetters(spec).flatMap(({ name, action, parameters }) => {
    if (action?.type !== "http" || !action.url || guard.isListed(action.url)) return [];
    if (filledBy(parameters)(["http", "url"]) || filledBy(action.parameters)(["url"])) return [];
    const { host } = action.url;
    const message = `The trigger ${name} cannot run: the host ${host} is not in --trigger-http-allow; ask the agent's operator to list it.`;
    return {
      state: "blocked",
      reason: "HostNotAllowed",
      summary: `${name}: ${host} is not allowed`,
      message,
    };
  });
}

function withDeadLetters({ triggers }: SensorSpec): Trigger[] {
  return triggers.flatMap((trigger) => (trigger.deadLetter ? [trigger, trigger.deadLetter] : trigger));
}

/** Undefined if only an event can tell. */
function writtenType({ action, parameters }: Trigger): { apiVersion: string; kind: string } | undefined {
  if (!action || !("source" in action) || !("object" in action.source)) return undefined;
  const isFilled = ["apiVersion", "kind"].some(
    (key) =>
      filledBy(action.parameters)([key]) ||
      filledBy(parameters)([action.type, "source", "resource", key]) ||
      filledBy(parameters)([action.type, "source", "inline"]),
  );
  const { apiVersion, kind } = action.source.object;
  return !isFilled && typeof apiVersion === "string" && typeof kind === "string"
    ? { apiVersion, kind }
    : undefined;
}
