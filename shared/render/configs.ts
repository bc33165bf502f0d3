import { gunzipSync } from "node:zlib";
import * as v from "valibot";
import type { KubeObject } from "../kube/objects";
import { isEncrypted, type RawObject, textAt } from "../manifests/parse/manifest";
import { type FileLine, traceOf } from "../manifests/trace/fields";
import type { Path } from "../util/values";
import { type BuildContext, type ConfigQuery, type Declaration, fromCluster, readFile } from "./builds";

// The ConfigMaps and Secrets that a build takes values from, and those in which Helm stores its releases.

const MAX_RELEASE_BYTES = 64 * 2 ** 20;
const MAX_DECODED_RELEASES = 500;

export interface Config {
  object: RawObject;
  /** Undefined for one that was read from the cluster. */
  lineOf(path: Path): FileLine | undefined;
}

/** One that is built together with the declaration, or else the nearest ConfigMap of that name. */
export async function configInWorkspace(
  kind: ConfigQuery["kind"],
  name: string,
  { file, manifest, parent }: Declaration,
  context: BuildContext,
): Promise<Config | undefined> {
  const isWanted = (object: RawObject): boolean =>
    object.kind === kind &&
    textAt(object, "metadata", "name") === name &&
    [undefined, manifest.ref?.namespace].includes(textAt(object, "metadata", "namespace")) &&
    !isEncrypted(object) &&
    typeof object.data !== "string";
  const built = parent?.objects.find(({ object }) => isWanted(object));
  if (built)
    return { object: built.object, lineOf: (path) => traceOf(built.trace().fields, path)?.decidedBy[0] };
  const nearest = kind === "ConfigMap" && (await context.host.configMapFile(name, file));
  const written =
    nearest && (await readFile(nearest, context)).documents.find(({ value }) => isWanted(value));
  if (!written) return undefined;
  return {
    object: written.value,
    lineOf: (path) => ({ file: nearest, line: written.spanOf(path).start.line }),
  };
}

const StoredRelease = v.object({
  name: v.string(),
  namespace: v.string(),
  version: v.number(),
  chart: v.object({ metadata: v.object({ name: v.string() }) }),
  /** The values that it was given, without the chart's own. */
  config: v.optional(v.unknown()),
  manifest: v.optional(v.string(), ""),
});
export type StoredRelease = v.InferOutput<typeof StoredRelease>;

const decoded = new Map<string, StoredRelease | undefined>();

/** The last revision of each installed release, or of the one that is named. */
export async function storedReleases(
  paths: string[],
  context: BuildContext,
  only?: { name: string; namespace?: string },
): Promise<StoredRelease[]> {
  const labelSelector = `owner=helm,status notin (superseded,uninstalled)${only ? `,name=${only.name}` : ""}`;
  const secrets = await fromCluster(
    context.host.list(paths, { kind: "Secret", namespace: only?.namespace, selectors: { labelSelector } }),
  );
  if (decoded.size > MAX_DECODED_RELEASES) decoded.clear();
  const revisions = secrets.flatMap((secret) => {
    const key = `${secret.metadata.uid} ${secret.metadata.resourceVersion}`;
    if (!decoded.has(key)) decoded.set(key, decodeRelease(secret));
    return decoded.get(key) ?? [];
  });
  revisions.sort((a, b) => a.version - b.version);
  return [...new Map(revisions.map((one) => [`${one.namespace}/${one.name}`, one])).values()];
}

/** Helm stores gzipped JSON in base64, which the Secret encodes again. Undefined for any other Secret. */
function decodeRelease(secret: KubeObject): StoredRelease | undefined {
  try {
    const zipped = Buffer.from(
      Buffer.from(textAt(secret, "data", "release") ?? "", "base64").toString(),
      "base64",
    );
    return v.parse(
      StoredRelease,
      JSON.parse(gunzipSync(zipped, { maxOutputLength: MAX_RELEASE_BYTES }).toString()),
    );
  } catch {
    return undefined;
  }
}
