import type { Leaves } from "../../shared/features/rollout/leaves";
import {
  REVISION_LABEL,
  revisionName,
  templateLeaves,
} from "../../shared/features/rollout/model/workload-kinds";
import type { ObservedOwner } from "../../shared/features/rollout/plan/assess";
import { hasStatus } from "../../shared/kube/errors";
import type { Engine } from "../engine/engine";

const CONTROLLER_REVISION = { apiVersion: "apps/v1", kind: "ControllerRevision" };

/**
 * The pod templates that one workload's pods were made from, and the one that they should have. A revision never
 * changes, so each is read once, and only while some pod is behind.
 */
export async function readTemplates(
  { client, discovery }: Engine,
  { owner: { ref, groups }, pods }: ObservedOwner,
  known: ObservedOwner["templates"],
): Promise<ObservedOwner["templates"]> {
  const [wanted] = groups[0]?.leaves.values() ?? [];
  const hashes = new Set(
    [wanted?.text, ...pods.map(({ labels }) => labels[REVISION_LABEL])].flatMap((hash) => hash ?? []),
  );
  if (!wanted || hashes.size < 2) return undefined;

  const resource = await discovery.resolve(CONTROLLER_REVISION);
  const read = async (hash: string): Promise<Leaves | undefined> => {
    const call = { resource, namespace: ref.namespace, name: revisionName(ref, hash), cause: ref };
    const revision = await client.get(call).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
    });
    return revision ? templateLeaves(revision) : undefined;
  };
  const templates = new Map<string, Leaves | undefined>();
  for (const hash of hashes) templates.set(hash, known?.has(hash) ? known.get(hash) : await read(hash));
  return templates;
}
