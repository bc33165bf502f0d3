import * as v from "valibot";
import { Document, isMap, isSeq, visit } from "yaml";
import { POD } from "../features/common/replace/pod";
import type { Report } from "../features/common/report";
import { BUILT_IN_PROFILES, isSameKind } from "../features/rollout/built-in";
import { TooLargeError } from "../features/rollout/leaves";
import type { OwnerKind } from "../features/rollout/model/owner";
import { profileKind } from "../features/rollout/model/profile-kind";
import { operatorOf } from "../features/rollout/operators";
import { assess } from "../features/rollout/plan/assess";
import { Profile, type ProfileInput } from "../features/rollout/profile";
import { reportCondition, reportOnOwner } from "../features/rollout/report/owner-report";
import { type Suggestion, suggestProfile } from "../features/rollout/suggest/suggest-profile";
import { valueAtPath } from "../kube/field-path";
import { describeRef, groupKind, groupOf, type ObjectRef, refOf } from "../kube/objects";
import { isAppsKind } from "../kube/workloads";
import { summaryOf, type TypedObject } from "../preview/objects";
import { ownedAmong } from "../preview/owned-pods";
import type { ObjectReader } from "../preview/reader";
import { count, listOf } from "../util/text";
import type { Cluster } from "./cluster/cluster";
import { clusterReader } from "./cluster/object-reader";

// Writes and tries rollout profiles with the user's own credentials. It only reads, and needs no agent.

/** What a profile says of one owner. */
export type ProfileVerdict = Pick<Report, "object" | "state" | "reason" | "summary" | "message"> & {
  pods: string[];
  podDifferences: NonNullable<Report["podDifferences"]>;
};

export interface SuggestedProfile extends Suggestion {
  /** The rights that the agent needs for it. */
  rules: { apiGroups: string[]; resources: string[]; verbs: string[] }[];
  verdict: ProfileVerdict;
}

export async function suggestFor(cluster: Cluster, ref: ObjectRef): Promise<SuggestedProfile> {
  if (["", "apps", "batch"].includes(groupOf(ref.apiVersion)))
    throw new Error(`A ${ref.kind} needs no profile. Name a custom resource whose operator makes pods.`);
  const reader = clusterReader(cluster);
  const object = await reader.get(ref);
  if (!object) throw new Error(`There is no ${describeRef(ref)} in ${cluster.context}.`);

  const generic = kindOf({ apiVersion: ref.apiVersion, kind: ref.kind });
  const owner = generic.read(object, summaryOf(object));
  const listed = await listPods(reader, generic, ref.namespace);
  const owned = owner && (await ownedAmong(listed, generic, owner, reader));
  if (owned && !("pods" in owned)) throw new Error(owned.message);
  const pods = listed.filter(({ metadata }) => owned?.pods.some(({ uid }) => uid === metadata.uid));
  if (pods.length === 0)
    throw new Error(
      `No pod's owner references lead to ${describeRef(ref)}, so there is nothing to compare it with.${shippedNote(
        ref,
      )
        .map((note) => ` ${note}`)
        .join("")}`,
    );

  const sets = [...new Map([...(owned?.sets?.values() ?? [])].map((set) => [set.uid, set])).values()];
  const workloads = await Promise.all(
    sets
      .filter(({ kind }) => isAppsKind(kind))
      .map((set) => reader.get({ ...set, namespace: ref.namespace })),
  );
  const rollsItself = workloads.some((one) => valueAtPath(one, "spec.updateStrategy.type") !== "OnDelete");
  const types = new Map(
    [ref, ...sets]
      .filter(({ apiVersion }) => groupOf(apiVersion) !== "apps")
      .map((type) => [groupKind(type), type]),
  );
  const resources = await Promise.all(
    [...types.values()].map(({ apiVersion, kind }) => cluster.discovery.resolve({ apiVersion, kind })),
  );
  try {
    const suggestion = suggestProfile(object, pods, rollsItself);
    return {
      ...suggestion,
      rules: resources.map(({ apiVersion, plural }) => ({
        apiGroups: [groupOf(apiVersion)],
        resources: [plural],
        verbs: ["get", "list", "watch"],
      })),
      verdict: await judge(reader, kindOf(suggestion.profile), object),
    };
  } catch (error) {
    throw error instanceof TooLargeError
      ? new Error(`The spec of ${describeRef(ref)} ${error.message}.`)
      : error;
  }
}

/** A profile file, with comments on what to do next. */
export function suggestionLines({ profile, unmatched, rules, verdict }: SuggestedProfile): string[] {
  const document = new Document([profile], { aliasDuplicateObjects: false });
  visit(document, (_, node, path) => {
    const isField = isMap(node) && node.has("from");
    if (isField || (isSeq(node) && path.length > 2 && !node.items.some(isMap))) node.flow = true;
  });
  const comments = [
    `Suggested from ${describeRef(verdict.object)} and its ${count(verdict.pods.length, "pod")}. It says now: ${verdict.summary}`,
    ...shippedNote(verdict.object),
    "Check it against the operator's source, and try it with: undrift profile test FILE",
    "The agent needs these in the value rbac.extraRules:",
    ...rules.map(
      ({ apiGroups, resources, verbs }) =>
        `  - { apiGroups: [${apiGroups}], resources: [${resources}], verbs: [${verbs.join(", ")}] }`,
    ),
  ];
  const rest = [
    "These were not found in the pods. Give each the rule hash if it needs new pods, or else ignore.",
    ...unmatched.map((from) => `- { from: ${JSON.stringify(from)}, rule: hash }`),
  ];
  return [
    ...comments.map((line) => `# ${line}`),
    ...document.toString({ lineWidth: 0 }).trimEnd().split("\n"),
    ...(unmatched.length > 0 ? rest.map((line) => `    # ${line}`) : []),
  ].map((line) => line.replace(/[\r\n]/g, " "));
}

/** What an agent with these profiles would say on first seeing their owners. */
export async function testProfiles(
  cluster: Cluster,
  profiles: readonly Profile[],
  namespace: string | undefined,
): Promise<ProfileVerdict[]> {
  if (profiles.length === 0) throw new Error("The file holds no profile.");
  const reader = clusterReader(cluster);
  const verdicts: ProfileVerdict[] = [];
  for (const kind of profiles.map(profileKind)) {
    const owners = await reader.list(kind.type, { namespace });
    const place = namespace ? `the namespace ${namespace}` : cluster.context;
    if (!owners) throw new Error(`You may not list the kind ${groupKind(kind.type)} in ${place}.`);
    for (const owner of owners) verdicts.push(await judge(reader, kind, owner));
  }
  if (verdicts.length > 0) return verdicts;
  const kinds = listOf(profiles.map(({ apiVersion, kind }) => `${kind} of ${apiVersion}`));
  throw new Error(
    `There is no ${kinds} in ${namespace ? `the namespace ${namespace}` : cluster.context} to test it on.`,
  );
}

export function verdictLines(verdicts: readonly ProfileVerdict[]): string[] {
  return [
    ...verdicts.flatMap(({ object, summary, message, podDifferences }) => [
      `${describeRef(object)}: ${summary}`,
      ...podDifferences.map(({ field, description, pods }) => `  ${field}: ${description} (${listOf(pods)})`),
      ...(podDifferences.length > 0 ? [] : [`  ${message}`]),
    ]),
    "",
    "Nothing was written. A change to a hashed field shows only to an agent that saw it happen.",
  ];
}

async function judge(reader: ObjectReader, kind: OwnerKind, object: TypedObject): Promise<ProfileVerdict> {
  const owner = kind.read(object, summaryOf(object));
  if (!owner) throw new Error(`A ${object.kind} needs no profile.`);
  const owned =
    owner.unsupported ??
    (await ownedAmong(await listPods(reader, kind, owner.ref.namespace), kind, owner, reader));
  const report =
    "pods" in owned
      ? reportOnOwner(
          kind,
          owner,
          assess(kind, { owner, ...owned }, undefined, { now: Date.now(), settleMs: 0 }),
        )
      : reportCondition(owner, owned, undefined);
  const { state, reason, summary, message, podDifferences = [] } = report;
  const pods = "pods" in owned ? owned.pods.map(({ name }) => name) : [];
  return { object: refOf(owner.ref), state, reason, summary, message, pods, podDifferences };
}

async function listPods(
  reader: ObjectReader,
  { pods }: OwnerKind,
  namespace: string | undefined,
): Promise<TypedObject[]> {
  const listed = await reader.list(POD, { namespace, labelSelector: pods.labelSelector });
  if (!listed) throw new Error(`You may not list the pods in ${namespace}.`);
  return listed;
}

function kindOf(profile: ProfileInput): OwnerKind {
  return profileKind(v.parse(Profile, profile));
}

function shippedNote(type: ObjectRef): string[] {
  if (BUILT_IN_PROFILES.some((profile) => isSameKind(type, profile)))
    return ["Undrift has a profile of this kind built in, which a file's would replace."];
  const name = operatorOf(type);
  return name ? [`Undrift ships a profile of this kind. To use it, add ${name} to the value profiles.`] : [];
}
