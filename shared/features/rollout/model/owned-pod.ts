import type { KubeObject, OwnerReference } from "../../../kube/objects";
import { parentOf } from "../../common/ownership";
import { type PodState, readPod } from "../../common/replace/pod";
import { digest, flatten, type Leaves, TooLargeError } from "../leaves";
import type { OwnerKind } from "./owner";
import { REVISION_LABEL, revisionLeaves } from "./workload-kinds";

export interface OwnedPod extends PodState {
  /** Its labels, annotations and spec as JSON, which is the most compact form. Only where fields are compared. */
  body?: string;
  specHash?: string;
  /** Its controller. Only for a kind with a profile, whose pods may belong to it through other objects. */
  parent?: OwnerReference;
  /** Its resources were changed in place. */
  resized: boolean;
}

/** Two pods made from one spec differ in these. */
const PER_POD_KEYS =
  /^spec\|nodeName$|\|volumes\|(kube-api-access|[^|]*-token)-|\|\/var\/run\/secrets\/kubernetes\.io\//;

export function readOwnedPod(object: KubeObject, { comparedBy: judgedBy }: OwnerKind): OwnedPod | undefined {
  const pod = readPod(object);
  if (!pod) return undefined;
  const { labels, annotations, managedFields = [] } = object.metadata;
  const body = { metadata: { labels, annotations }, spec: object.spec };
  return {
    ...pod,
    body: judgedBy === "fields" ? JSON.stringify(body) : undefined,
    specHash: judgedBy === "age" ? specHashOf(leavesIn(body), pod.name) : undefined,
    parent: judgedBy === "template" ? undefined : parentOf(object.metadata),
    resized: managedFields.some(({ subresource }) => subresource === "resize"),
  };
}

/** Undefined for a pod that is too large to compare. */
export function leavesOf({ body, labels }: OwnedPod): Leaves | undefined {
  return body === undefined ? revisionLeaves(labels[REVISION_LABEL]) : leavesIn(JSON.parse(body));
}

export function leavesIn(body: unknown): Leaves | undefined {
  try {
    return flatten(body, { steps: [], source: "" });
  } catch (error) {
    if (error instanceof TooLargeError) return undefined;
    throw error;
  }
}

function specHashOf(leaves: Leaves | undefined, name: string): string | undefined {
  if (!leaves) return undefined;
  const lines = [...leaves]
    .filter(([key]) => !PER_POD_KEYS.test(key))
    .map(([key, { value }]) => `${key}=${value}`.replaceAll(name, ""));
  return digest(lines.sort().join("\n"));
}
