import * as v from "valibot";
import { parse } from "yaml";
import { Rule } from "../../kube/rbac";
import { messageOf } from "../../util/text";
import { isRecord } from "../../util/values";

/** The values are wrong. The message says where. */
export class ValuesError extends Error {}

/** The values are stored beside the agent, in one ConfigMap that `kubectl apply` must take. */
const MAX_VALUES_BYTES = 100_000;

const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const NamespaceName = v.pipe(v.string(), v.regex(NAMESPACE_NAME, "expected the name of a namespace"));
const Namespaces = v.pipe(
  v.array(NamespaceName),
  v.check((names) => new Set(names).size === names.length, "a namespace is listed twice"),
);
const Fields = v.custom<Record<string, unknown>>(isRecord, "expected a map");
// A key with nothing after it is null, which Helm takes for absent.
const Objects = v.optional(v.array(Fields), []);
const Strings = v.optional(v.record(v.string(), v.string()), {});
const FileName = v.pipe(v.string(), v.regex(/^(?!\.$|\.\.)[\w.-]+$/, "expected the name of a file"));
const Args = v.array(
  v.pipe(
    v.string(),
    v.startsWith("--", "expected --FLAG or --FLAG=VALUE"),
    v.check(
      (arg) => !/^--(features|namespaces|enable-ha|dry-run)(=|$)/.test(arg),
      "this flag decides what the agent is granted, so it has a value of its own",
    ),
    v.check(
      (arg) => !/^--(listen|end-pauses|help|version)(=|$)/.test(arg),
      "with this flag, the pod would never pass its probes",
    ),
  ),
);

const Values = v.strictObject({
  features: v.strictObject({ reflect: v.boolean(), reload: v.boolean(), rollout: v.boolean() }),
  namespaces: Namespaces,
  dryRun: v.boolean(),
  args: v.optional(Args, []),
  env: Objects,
  envFrom: Objects,
  files: v.optional(v.record(FileName, v.string()), {}),
  ha: v.strictObject({ enabled: v.boolean(), replicas: v.pipe(v.number(), v.integer(), v.minValue(2)) }),
  triggers: v.strictObject({
    enabled: v.boolean(),
    namespaces: Namespaces,
    namespace: v.union([v.literal(""), NamespaceName]),
    createNamespace: v.boolean(),
    args: v.optional(Args, []),
    scripts: v.union([v.boolean(), v.literal("separate")]),
  }),
  image: v.strictObject({
    repository: v.string(),
    tag: v.string(),
    digest: v.pipe(v.string(), v.regex(/^(sha256:[0-9a-f]{64})?$/, "expected sha256:HEX")),
    pullPolicy: v.picklist(["Always", "IfNotPresent", "Never"]),
  }),
  nodeImage: v.pipe(v.string(), v.nonEmpty()),
  imagePullSecrets: Objects,
  resources: v.optional(Fields, {}),
  podSecurityContext: v.optional(Fields, {}),
  securityContext: v.optional(Fields, {}),
  nodeSelector: Strings,
  tolerations: Objects,
  affinity: v.optional(Fields, {}),
  topologySpreadConstraints: Objects,
  priorityClassName: v.optional(v.string(), ""),
  commonLabels: Strings,
  podLabels: Strings,
  podAnnotations: Strings,
  rbac: v.strictObject({ extraRules: v.optional(v.array(Rule), []), viewers: Objects }),
});
export type Values = v.InferOutput<typeof Values>;

/** Lays a values file over the chart's defaults, as Helm does. */
export function readValues(defaultsYaml: string, givenYaml: string): Values {
  const defaults = parseMap(defaultsYaml);
  const merged = overlay(defaults, parseMap(givenYaml));
  for (const key of Object.keys(defaults).filter((name) => !(name in Values.entries))) {
    if (JSON.stringify(merged[key]) !== JSON.stringify(defaults[key]))
      throw new ValuesError(`The value ${key} needs the Helm chart.`);
    delete merged[key];
  }
  const result = v.safeParse(Values, merged, { abortEarly: true });
  if (!result.success) {
    const [issue] = result.issues;
    throw new ValuesError(`Bad value at ${v.getDotPath(issue)}: ${problemOf(issue)}.`);
  }
  const { repository, tag, digest } = result.output.image;
  if (!repository && (tag || digest))
    throw new ValuesError(
      "The values image.tag and image.digest need image.repository. To pin Node, set nodeImage.",
    );
  return result.output;
}

function problemOf({ expected, input, message }: v.BaseIssue<unknown>): string {
  if (expected === "never") return "there is no such value";
  return input === undefined ? "it cannot be null" : message;
}

export function checkNamespaceName(name: string): void {
  if (!NAMESPACE_NAME.test(name)) throw new ValuesError(`"${name}" is not the name of a namespace.`);
}

function parseMap(yaml: string): Record<string, unknown> {
  if (Buffer.byteLength(yaml) > MAX_VALUES_BYTES)
    throw new ValuesError(`The values are larger than ${MAX_VALUES_BYTES / 1000} kB.`);
  let document: unknown;
  try {
    // Helm reads YAML 1.1, in which `yes` is true.
    document = parse(yaml, { version: "1.1", logLevel: "error" }) ?? {};
  } catch (error) {
    throw new ValuesError(`The values are not YAML: ${messageOf(error).split(/:?\n/)[0]}.`);
  }
  if (!isRecord(document)) throw new ValuesError("The values must be a map.");
  return document;
}

/** Maps are merged, lists are replaced, and a null removes a default. */
function overlay(base: Record<string, unknown>, over: Record<string, unknown>): Record<string, unknown> {
  const entries = Object.entries({ ...base, ...over }).map(([key, value]) => {
    const under = base[key];
    return [key, isRecord(under) && isRecord(value) && key in over ? overlay(under, value) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}
