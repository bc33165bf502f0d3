import * as v from "valibot";
import { type Cluster, REQUEST_TIMEOUT_MS } from "../../client/cluster/cluster";
import { hasStatus } from "../../kube/errors";
import { qualifiedName } from "../../kube/objects";
import {
  type CountingPlan,
  FlowSchema,
  parseCountingSchemaName,
  planCounting,
  type ServiceAccountRef,
} from "./flow-schemas";

const Group = v.object({ preferredVersion: v.object({ groupVersion: v.string() }) });

/** Reads the cluster's FlowSchemas and writes nothing. */
export async function planCountingIn(cluster: Cluster, account: ServiceAccountRef): Promise<CountingPlan> {
  const resource = await cluster.discovery.resolve({ apiVersion: "v1", kind: "ServiceAccount" });
  // A misspelt name would look like a client that makes no request. The check is skipped for a user who may not make it.
  const exists = await cluster.client
    .get({ resource, ...account, timeoutMs: REQUEST_TIMEOUT_MS })
    .catch(ifForbidden(true));
  if (!exists) throw new Error(`there is no ServiceAccount ${qualifiedName(account)} in ${cluster.context}`);
  const { apiVersion, schemas } = await listFlowSchemas(cluster);
  return planCounting(account, v.parse(v.array(FlowSchema), schemas), apiVersion);
}

/** Returns the accounts that have both counting FlowSchemas, or none if the user may not list FlowSchemas. */
export async function countedAccounts(cluster: Cluster, signal?: AbortSignal): Promise<ServiceAccountRef[]> {
  const { schemas } = await listFlowSchemas(cluster, signal).catch(ifForbidden({ schemas: [] }));
  const counted = schemas.flatMap(({ metadata }) => parseCountingSchemaName(metadata.name) ?? []);
  const writers = new Set(
    counted.flatMap(({ account, verbGroup }) => (verbGroup === "writes" ? qualifiedName(account) : [])),
  );
  return counted.flatMap(({ account, verbGroup }) =>
    verbGroup === "reads" && writers.has(qualifiedName(account)) ? account : [],
  );
}

async function listFlowSchemas({ client }: Cluster, signal?: AbortSignal) {
  const options = { timeoutMs: REQUEST_TIMEOUT_MS, signal };
  const group = await client
    .getPath("/apis/flowcontrol.apiserver.k8s.io", options)
    .catch((error: unknown) => {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    });
  if (group === undefined) return { apiVersion: "", schemas: [] };
  const apiVersion = v.parse(Group, group).preferredVersion.groupVersion;
  const resource = { apiVersion, kind: "FlowSchema", plural: "flowschemas", namespaced: false };
  return { apiVersion, schemas: await client.listAll({ resource, ...options }) };
}

export function ifForbidden<Fallback>(fallback: Fallback): (error: unknown) => Fallback {
  return (error) => {
    if (hasStatus(error, 403)) return fallback;
    throw error;
  };
}
