import { parse } from "yaml";
import { SyntaxFault } from "../../../../util/interpreter/errors";
import { isObject, type JsonObject, parseJson } from "../../../../util/interpreter/json";
import { formatSize, KIB } from "../../../../util/interpreter/limits";
import { messageOf } from "../../../../util/text";
import { type KeyRef, readKeyRef } from "../../spec/common";
import type { SpecField } from "../../fields/spec-field";
import { type HttpAction, readHttpAction } from "../http/spec";
import { type Parameter, readParameters } from "../../fields/parameters";

export type Action = ObjectAction | HttpAction | LogAction;

export interface ObjectAction {
  type: "k8s" | "argoWorkflow";
  operation: "create" | "update" | "patch" | "delete";
  source: { object: JsonObject } | { configMap: KeyRef };
  parameters: Parameter[];
  patchType: "merge-patch+json" | "strategic-merge-patch+json" | "apply-patch+yaml";
  /** The parameters edit the object as it is in the cluster, and the source only names it. */
  live: boolean;
}

export interface LogAction {
  type: "log";
  intervalMs: number;
}

/** YAML is slow to read, and a ConfigMap is read again for each firing. */
const MAX_MANIFEST_BYTES = 256 * KIB;
const SUPPORTED = ["k8s", "argoWorkflow", "http", "log"] as const;
const UNSUPPORTED = [
  "awsLambda",
  "azureEventHubs",
  "azureServiceBus",
  "custom",
  "email",
  "kafka",
  "nats",
  "openWhisk",
  "pulsar",
  "slack",
] as const;
const UNSUPPORTED_SOURCES = ["file", "url", "git", "s3"] as const;
const OTHER_WORKFLOW_OPERATIONS = [
  "submit-from",
  "suspend",
  "resubmit",
  "retry",
  "resume",
  "terminate",
  "stop",
];

/** Reads what a trigger's template does. */
export function readAction(template: SpecField, dependencies: readonly string[]): Action | undefined {
  const kinds = template.members("name", "conditions", "conditionsReset", ...SUPPORTED, ...UNSUPPORTED);
  const [kind, second] = [...SUPPORTED, ...UNSUPPORTED].filter((key) => kinds[key].given);
  if (second)
    kinds[second].fail("InvalidField", `is a second action beside ${kind}; give it a trigger of its own`);
  switch (kind) {
    case "k8s":
      return readK8s(kinds.k8s, dependencies);
    case "argoWorkflow":
      return readWorkflow(kinds.argoWorkflow, dependencies);
    case "http":
      return readHttpAction(kinds.http, dependencies);
    case "log":
      return {
        type: "log",
        intervalMs: 1000 * (kinds.log.members("intervalSeconds").intervalSeconds.integer(0, 1e9) ?? 0),
      };
    case undefined:
      return template.fail("MissingField", `needs one of ${SUPPORTED.join(", ")}`);
    default:
      return kinds[kind].fail(
        "Unsupported",
        `is not supported: Undrift runs ${SUPPORTED.join(", ")} triggers`,
      );
  }
}

function readK8s(field: SpecField, dependencies: readonly string[]): ObjectAction | undefined {
  const k8s = field.members("source", "operation", "parameters", "patchStrategy", "liveObject");
  const operation = k8s.operation.choice("create", "update", "patch", "delete") ?? "create";
  const live = k8s.liveObject.flag();
  if (live && operation !== "update") k8s.liveObject.warn("IgnoredField", "has an effect only on an update");
  const patchType = readPatchType(k8s.patchStrategy);
  const parameters = readParameters(k8s.parameters, dependencies);
  const source = readSource(k8s.source, parameters, operation === "create");
  return (
    source && { type: "k8s", operation, source, parameters, patchType, live: live && operation === "update" }
  );
}

function readPatchType(field: SpecField): ObjectAction["patchType"] {
  const strategy =
    field.value === "application/json-patch+json"
      ? field.fail(
          "Unsupported",
          "cannot be a JSON patch, because the source is an object; use a merge patch",
        )
      : field.choice(
          "application/merge-patch+json",
          "application/strategic-merge-patch+json",
          "application/apply-patch+yaml",
        );
  return (strategy?.slice("application/".length) ?? "merge-patch+json") as ObjectAction["patchType"];
}

function readWorkflow(field: SpecField, dependencies: readonly string[]): ObjectAction | undefined {
  const workflow = field.members("source", "operation", "parameters", "args");
  const other = OTHER_WORKFLOW_OPERATIONS.find((name) => name === workflow.operation.value);
  if (other)
    workflow.operation.fail("Unsupported", `is ${other}, which is not supported: Undrift can only submit`);
  else workflow.operation.required().choice("submit");
  if (workflow.args.items().length > 0) {
    workflow.args.fail(
      "Unsupported",
      "is not supported: Undrift does not run the argo program; put them in the Workflow",
    );
  }
  const parameters = readParameters(workflow.parameters, dependencies);
  const source = readSource(workflow.source, parameters, true);
  return (
    source && {
      type: "argoWorkflow",
      operation: "create",
      source,
      parameters,
      patchType: "merge-patch+json",
      live: false,
    }
  );
}

function readSource(
  field: SpecField,
  parameters: readonly Parameter[],
  mayGenerateName: boolean,
): ObjectAction["source"] | undefined {
  const source = field.members("resource", "inline", "configmap", ...UNSUPPORTED_SOURCES);
  const other = UNSUPPORTED_SOURCES.find((key) => source[key].given);
  if (other) return source[other].fail("Unsupported", "is not supported: use resource, inline or configmap");

  const [used, ...unused] = (["configmap", "inline", "resource"] as const).filter((key) => source[key].given);
  for (const key of unused) source[key].warn("IgnoredField", `has no effect beside ${used}`);

  const configMap = readKeyRef(source.configmap, "ConfigMap");
  if (configMap) return { configMap };
  const object = source.inline.parsed("Manifest", parseManifest);
  if (source.inline.given) return object && { object };
  if (!isObject(source.resource.value))
    return field.fail("MissingField", "needs one of resource, inline, configmap");

  source.resource.ignoringLints(filledBy(parameters), (resource) => {
    resource.at("apiVersion").requiredText();
    resource.at("kind").requiredText();
    const metadata = resource.at("metadata");
    const isGenerated =
      metadata.at("generateName").given || filledBy(parameters)(["metadata", "generateName"]);
    if (!(mayGenerateName && isGenerated)) metadata.at("name").requiredText();
  });
  return { object: source.resource.value };
}

/** Picks the paths whose value, or a part of it, comes from an event, and so may be anything until then. */
export function filledBy(parameters: readonly Parameter[]): (path: readonly (string | number)[]) => boolean {
  return (path) =>
    path.length > 0 &&
    parameters.some(({ dest }) =>
      dest?.steps.slice(0, path.length).every(({ key }, index) => key === String(path[index])),
    );
}

/** The message names no more than a line, because the text may be a ConfigMap's. */
export function parseManifest(text: string): JsonObject {
  if (text.length > MAX_MANIFEST_BYTES)
    throw new SyntaxFault(`it is larger than ${formatSize(MAX_MANIFEST_BYTES)}`);
  let object: unknown;
  try {
    // Kubernetes reads YAML 1.1, but leaves what looks like a date as text.
    const value = parse(text, {
      version: "1.1",
      logLevel: "error",
      uniqueKeys: false,
      customTags: (tags) =>
        tags.filter(
          (tag) =>
            typeof tag === "string" ||
            !(/timestamp$/.test(tag.tag) || ("format" in tag && tag.format === "TIME")),
        ),
    });
    object = parseJson(JSON.stringify(value ?? null));
  } catch (error) {
    const line = /at line \d+/.exec(messageOf(error))?.[0];
    throw new SyntaxFault(`it is not one YAML document${line ? `, ${line}` : ""}`);
  }
  if (!isObject(object)) throw new SyntaxFault("it is not a mapping");
  return object;
}
