import { holds, isZero, valueAtPath } from "../../../kube/field-path";
import { lastWriteOf } from "../../../kube/managed-fields";
import type { KubeObject } from "../../../kube/objects";
import { parseSelector } from "../../../kube/selector";
import { parseDuration } from "../../../util/duration";
import { truncate } from "../../../util/text";
import { POD } from "../../common/replace/pod";
import { digest, TooLargeError } from "../leaves";
import type { Profile } from "../profile";
import { firstHolding, groupsOf, isGeneric, scopesOf, settingAt } from "./desired";
import { type OwnerKind, type PodOwner, readCommon, unsupported } from "./owner";
import { partialPodSpec } from "./partial-pod-spec";
import { mayReach, unmappedFieldsOf } from "./unmapped";

/** Long enough for an operator that rolls its own pods to begin. */
const GENERIC_SETTLE_MS = 30_000;

/** A custom resource, as a profile describes it. */
export function profileKind(given: Profile): OwnerKind {
  const { restart, operatorRolls, ownerLabel } = given;
  // A request for a restart may lie in the owner's spec, and is no change to it.
  const request = restart?.target === "owner" ? [`${restart.under}[${restart.annotation}]`] : [];
  const profile = { ...given, ignore: [...given.ignore, ...request] };
  const { apiVersion, kind, podSelector, fields, groups, defaults, minSize, strictMinSize, ignore } = profile;
  const compared = fields.filter(({ rule }) => rule !== "ignore");
  const leader = profile.leader === undefined ? undefined : parseSelector(profile.leader);
  return {
    type: { apiVersion, kind },
    fingerprint: digest(JSON.stringify([compared, groups, defaults])),
    pods: { type: POD, labelSelector: podSelector, perNamespace: podSelector === undefined },
    comparedBy: isGeneric(profile) ? "age" : "fields",
    groupLabel: groups?.label,
    settleMs: parseDuration(profile.settle ?? "") ?? (isGeneric(profile) ? GENERIC_SETTLE_MS : undefined),
    minSize,
    strictMinSize,
    leader: leader && "selector" in leader ? leader.selector : undefined,
    ignore,
    operatorRolls,
    restart,
    ownerLabel,
    mayReach: (path, group) => mayReach(profile, path, group),
    podSelectorOf: (object) => groupedPodsSelector(profile, object),
    podSpecOf: (object) => partialPodSpec(profile, object),
    read: (object, meta) => ({ ...readCommon(object, meta), ...readSpec(profile, object) }),
  };
}

function groupedPodsSelector(profile: Profile, object: KubeObject): string | undefined {
  const { podSelector, groups, ownerLabel } = profile;
  const inGroup = groups && `${groups.label} in (${scopesOf(profile, object).map(({ name }) => name)})`;
  return (
    [podSelector, ownerLabel && `${ownerLabel}=${object.metadata.name}`, inGroup].filter(Boolean).join() ||
    undefined
  );
}

function readSpec(profile: Profile, object: KubeObject): Pick<PodOwner, "groups"> & Partial<PodOwner> {
  const condition = firstHolding(profile.unsupportedWhen, profile, object);
  if (condition) {
    const message = `Undrift does not roll the pods of a ${profile.kind} with ${condition}.`;
    return { groups: [], unsupported: unsupported(`not rolled with ${condition}`, message) };
  }
  try {
    const members =
      profile.readyMembers === undefined ? undefined : [valueAtPath(object, profile.readyMembers)];
    return {
      groups: groupsOf(profile, object),
      ...(isGeneric(profile)
        ? { specWrittenAt: specWrittenAt(object) }
        : { unmapped: unmappedFieldsOf(profile, object) }),
      pausedBy: [profile.paused ?? [], profile.pausedWhen]
        .flat()
        .find((condition) => holds(condition, object)),
      asksOperator: profile.restart && true,
      controllerBusy: findControllerBusy(profile, object),
      readyMembers: members?.flat(),
      needs: profile.needs.flatMap(({ name, selector, when }) => {
        const parsed = parseSelector(selector);
        return "selector" in parsed && when.every((condition) => holds(condition, object))
          ? { name, selector: parsed.selector }
          : [];
      }),
      needsDowntime: firstHolding(profile.downtimeWhen, profile, object) !== undefined,
    };
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw error;
    const message = `Undrift cannot compare pods with this spec, because it ${error.message}.`;
    return {
      groups: [],
      unsupported: { state: "error", reason: "TooLarge", summary: "spec too large", message },
    };
  }
}

/** A spec of the first generation has never changed. If no write is on record, any pod may be older than it. */
function specWrittenAt({ metadata: { generation = 1, managedFields = [] } }: KubeObject): number {
  if (generation === 1) return 0;
  const time = lastWriteOf(managedFields.filter((entry) => holds("fieldsV1[f:spec]", entry)))?.time;
  return time ? Date.parse(time) : Infinity;
}

function findControllerBusy(profile: Profile, object: KubeObject): string | undefined {
  // Operators write the version `v2.1.9` back as `2.1.9`.
  const textAt = (path: string): string =>
    JSON.stringify(settingAt(profile, object, path) ?? "").replace(/^"v(?=\d)/, '"');
  const pair = profile.settled.find(
    ([wanted, reached]) => !isZero(valueAtPath(object, reached)) && textAt(wanted) !== textAt(reached),
  );
  if (pair) return `${pair[1]} has not reached ${pair[0]}`;
  for (const [path, values] of Object.entries(profile.idle)) {
    const value = valueAtPath(object, path) ?? "";
    if (value !== "" && !values.includes(String(value)))
      return `${path} is ${truncate(JSON.stringify(value), 100)}`;
  }
  return undefined;
}
