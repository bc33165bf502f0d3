import * as v from "valibot";
import { CONDITION_SYNTAX, extendPath, PATH_SYNTAX } from "../../kube/field-path";
import { parseSelector } from "../../kube/selector";
import { parseDuration } from "../../util/duration";

const described = <Schema extends v.GenericSchema>(description: string, schema: Schema) =>
  v.pipe(schema, v.description<v.InferOutput<Schema>, string>(description));

const Path = v.pipe(
  v.string(),
  v.regex(PATH_SYNTAX, "expected a path such as spec.containers[cache].resources"),
);
const Condition = v.pipe(
  v.string(),
  v.regex(CONDITION_SYNTAX, "expected PATH, !PATH, PATH=TEXT, PATH!=TEXT or PATH>NUMBER"),
);
const Selector = v.pipe(
  v.string(),
  v.nonEmpty("expected a label selector such as role=primary"),
  v.check((text) => !("problem" in parseSelector(text)), "expected a label selector such as role=primary"),
);
const Duration = v.pipe(
  v.string(),
  v.check((text) => (parseDuration(text) ?? -1) >= 0, "expected a duration such as 30s"),
);

const source = {
  from: described("A path in the owner, or in a group's item.", Path),
  except: v.optional(described("Paths under `from` that the operator overwrites.", v.array(Path)), []),
  when: v.optional(described("The field counts only while all of these hold.", v.array(Condition)), []),
  shared: v.optional(
    described("With `groups`: `from` is read in the owner, and counts for every group.", v.boolean()),
  ),
};

const MappedField = v.strictObject({
  ...source,
  rule: v.picklist(["subset", "resources", "present"]),
  to: described(
    "Where it lands in the pod. `{name}` stands for the owner's name.",
    v.pipe(
      Path,
      v.check(
        (path) => /^(spec|metadata\.(labels|annotations))($|[.[])/.test(path),
        "expected a path under spec, metadata.labels or metadata.annotations",
      ),
      v.check((path) => !path.includes("*"), "expected a path without *"),
      v.check((path) => !/ontainers\[\d+\]/.test(path), "expected a container's name, not its position"),
    ),
  ),
  replaces: v.optional(described("If set, it replaces what earlier fields put at `to`.", v.boolean()), false),
});
const UnmappedField = v.strictObject({ ...source, rule: v.picklist(["hash", "ignore"]) });

const ProfileField = v.pipe(
  v.variant("rule", [MappedField, UnmappedField]),
  v.forward(
    v.check(
      (field) => !("to" in field && field.from.includes("*")),
      "only the rules hash and ignore take a *",
    ),
    ["from"],
  ),
);
export type ProfileField = v.InferOutput<typeof ProfileField>;
export type MappedField = v.InferOutput<typeof MappedField>;

const Groups = v.strictObject({
  from: described("The list of groups. `size` and `fields` are then read in each item.", Path),
  name: described("The item's name.", Path),
  label: described("The pod label that holds that name.", v.string()),
  least: v.optional(described("The least size of the group.", Path)),
  most: v.optional(described("The greatest size of the group.", Path)),
  suspended: v.optional(described("While this is true, the group has no pods.", Path)),
});

const RequiredPod = v.strictObject({
  name: described(
    "What to call it, such as head.",
    v.pipe(v.string(), v.nonEmpty("expected a name such as head")),
  ),
  selector: described("Selects it among the owner's pods that are in no group.", Selector),
  from: v.optional(described("The part of the spec that reaches this pod alone.", Path)),
  when: v.optional(described("It is needed only while all of these hold.", v.array(Condition)), []),
});

const Restart = v.strictObject({
  target: described(
    "What to annotate: the owner, each set that it generates, or each pod in turn.",
    v.picklist(["owner", "set", "pod"]),
  ),
  annotation: described(
    "The annotation's key.",
    v.pipe(v.string(), v.nonEmpty("expected an annotation's key")),
  ),
  under: v.optional(
    described(
      "Where the target keeps these annotations.",
      v.pipe(
        v.string(),
        v.regex(/^(\w+\.)+\w+$/, "expected a path such as spec.template.metadata.annotations"),
      ),
    ),
    "metadata.annotations",
  ),
  value: v.optional(described("By default, the time of the request.", v.string())),
});
export type OperatorRestart = v.InferOutput<typeof Restart>;

/** How one kind of owner describes its pods. */
export const Profile = v.strictObject({
  apiVersion: v.pipe(v.string(), v.regex(/^[a-z0-9.-]+\/[a-z0-9]+$/, "expected GROUP/VERSION")),
  kind: v.pipe(v.string(), v.regex(/^[A-Z][A-Za-z0-9]*$/, "expected a kind such as Cache")),
  podSelector: v.optional(described("Labels that all pods of this kind have. Narrows the watch.", Selector)),
  ownerLabel: v.optional(
    described("A pod label that holds the owner's name, where no owner references lead to it.", v.string()),
  ),
  restart: v.optional(described("The operator's own way to restart pods, in place of eviction.", Restart)),
  operatorRolls: v.optional(
    described("Paths whose changes the operator rolls itself, so that Undrift only watches.", v.array(Path)),
    [],
  ),
  groups: v.optional(Groups),
  needs: v.optional(
    described("Pods that must be there before any other is evicted.", v.array(RequiredPod)),
    [],
  ),
  size: v.optional(described("How many pods the operator keeps.", Path)),
  paused: v.optional(described("While this is true, the operator recreates nothing.", Path)),
  pausedWhen: v.optional(described("The same, for conditions.", v.array(Condition)), []),
  idle: v.optional(
    described(
      "For a path in the status, its values while the operator has no work. One that is unset does not count.",
      v.record(Path, v.array(v.string())),
    ),
    {},
  ),
  settled: v.optional(
    described("Pairs that are equal when the operator is done.", v.array(v.strictTuple([Path, Path]))),
    [],
  ),
  readyMembers: v.optional(described("A list that must name every pod before one is evicted.", Path)),
  settle: v.optional(described("How long the spec must be still before a roll.", Duration)),
  minSize: v.optional(
    described(
      "A smaller owner is not rolled without consent.",
      v.pipe(v.number(), v.integer(), v.minValue(1)),
    ),
    2,
  ),
  strictMinSize: v.optional(described("No consent overrides `minSize`.", v.boolean()), false),
  downtimeWhen: v.optional(described("If any holds, a roll needs consent.", v.array(Condition)), []),
  unsupportedWhen: v.optional(described("If any holds, the owner is left alone.", v.array(Condition)), []),
  leader: v.optional(described("Selects the pod that goes last.", Selector)),
  ignore: v.optional(described("Paths in the owner that are never drift.", v.array(Path)), []),
  secrets: v.optional(
    described(
      "Paths that name Secrets which the pods use, for reloads. `[*]` stands for each item of a list.",
      v.array(Path),
    ),
    [],
  ),
  configMaps: v.optional(described("The same, for ConfigMaps.", v.array(Path)), []),
  defaults: v.optional(
    described(
      "What the operator assumes for a path that is not set.",
      v.record(Path, v.union([v.string(), v.number(), v.boolean()])),
    ),
    {},
  ),
  fields: v.optional(described("Without fields, any change to the spec counts.", v.array(ProfileField)), []),
});
export type Profile = v.InferOutput<typeof Profile>;
export type ProfileInput = v.InferInput<typeof Profile>;

export const ProfileFile = v.array(Profile);

/** Where a profile file is wrong, and why. */
export class ProfileError extends Error {}

export function parseProfiles(content: unknown): Profile[] {
  const result = v.safeParse(ProfileFile, content ?? []);
  if (!result.success) throw new ProfileError(describeIssue(result.issues[0]));

  const kinds = result.output.map(({ apiVersion, kind }) => `${kind}.${apiVersion.split("/")[0]}`);
  for (const [index, kind] of kinds.entries()) {
    if (kinds.indexOf(kind) < index) throw new ProfileError(`[${index}].kind: ${kind} has a profile already`);
    const { ownerLabel, podSelector } = result.output[index] ?? {};
    if (ownerLabel && !podSelector)
      throw new ProfileError(`[${index}].podSelector: missing, and ownerLabel needs it`);
    if (kind.endsWith(".apps")) throw new ProfileError(`[${index}].kind: ${kind} needs no profile`);
  }
  return result.output;
}

function describeIssue({ path, type, kind, expected, received, message }: v.BaseIssue<unknown>): string {
  const place = (path ?? []).reduce<string>(
    (text, { key }) => (typeof key === "number" ? `${text}[${key}]` : extendPath(text, String(key))),
    "",
  );
  if (place === "") return "expected a list of profiles";
  if (expected === "never") return `${place}: unknown ${type === "strict_tuple" ? "item" : "key"}`;
  if (received === "undefined") return `${place}: missing`;
  return `${place}: ${kind === "schema" ? `expected ${expected}, not ${received}` : message}`;
}
