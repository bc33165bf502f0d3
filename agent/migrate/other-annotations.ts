import type { Cluster } from "../../shared/client/cluster/cluster";
import {
  ALLOWED,
  ALLOWED_NAMESPACES,
  AUTO_NAMESPACES,
  AUTO_SELECTOR,
  REFLECTS,
} from "../../shared/features/reflect/annotations";
import { RELOADER_KEYS } from "../../shared/features/reload/annotations";
import { hasStatus } from "../../shared/kube/errors";
import type { ObjectRef } from "../../shared/kube/objects";

/** An annotation of a similar tool. Undrift does not act on it. */
export interface OtherAnnotation {
  object: ObjectRef;
  tool: string;
  annotation: string;
  /** The nearest annotation that Undrift reads, if there is one. */
  nearest: string | undefined;
}

/** Only the keys that people write are listed, so a tool's own copies and hashes are not reported. */
const TOOLS = [
  {
    tool: "Wave",
    prefix: "wave.pusher.com/",
    apiVersion: "apps/v1",
    kinds: ["Deployment", "StatefulSet", "DaemonSet"],
    nearest: {
      "update-on-config-change": RELOADER_KEYS.auto,
      "extra-configmaps": RELOADER_KEYS.reload.ConfigMap,
      "extra-secrets": RELOADER_KEYS.reload.Secret,
    },
  },
  {
    tool: "kubernetes-replicator",
    prefix: "replicator.v1.mittwald.de/",
    apiVersion: "v1",
    kinds: ["Secret", "ConfigMap"],
    nearest: {
      "replicate-from": REFLECTS,
      "replicate-to": AUTO_NAMESPACES,
      "replicate-to-matching": AUTO_SELECTOR,
      "replication-allowed": ALLOWED,
      "replication-allowed-namespaces": ALLOWED_NAMESPACES,
      "keep-owner-references": undefined,
      "strip-labels": undefined,
    },
  },
];

export async function findOtherAnnotations({ client, discovery }: Cluster): Promise<OtherAnnotation[]> {
  const found: OtherAnnotation[] = [];
  for (const { tool, prefix, apiVersion, kinds, nearest: keys } of TOOLS) {
    for (const kind of kinds) {
      const resource = await discovery.resolve({ apiVersion, kind });
      await client
        .list({ resource, metadataOnly: true }, ({ metadata: { namespace, name, annotations = {} } }) => {
          for (const [key, nearest] of Object.entries(keys)) {
            const annotation = prefix + key;
            if (annotation in annotations)
              found.push({ object: { apiVersion, kind, namespace, name }, tool, annotation, nearest });
          }
        })
        .catch((error: unknown) => {
          // The plan may be for a feature that needs no right to this kind. The dry run reports the others.
          if (!hasStatus(error, 403)) throw error;
        });
    }
  }
  return found;
}
