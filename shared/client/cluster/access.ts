import * as v from "valibot";
import type { Permission } from "../../kube/rbac";
import type { Resource } from "../../kube/resources";
import { type Cluster, REQUEST_TIMEOUT_MS } from "./cluster";

const REVIEWS: Resource = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
  namespaced: false,
};
const Review = v.object({ status: v.object({ allowed: v.boolean() }) });

export const REVIEWS_AT_ONCE = 16;

/** Asks the API server whether the user has a right. */
export async function canI({ client }: Cluster, need: Permission, signal?: AbortSignal): Promise<boolean> {
  const spec = need.path ? { nonResourceAttributes: need } : { resourceAttributes: need };
  const body = { apiVersion: REVIEWS.apiVersion, kind: REVIEWS.kind, spec };
  const review = await client.ask({ resource: REVIEWS, body, timeoutMs: REQUEST_TIMEOUT_MS, signal });
  return v.parse(Review, review).status.allowed;
}
