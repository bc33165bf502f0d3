import * as v from "valibot";
import { stringify } from "yaml";
import { isNamespaceName } from "../../client/cluster/namespaces";
import { renderChart } from "../../template/helm/chart";
import { ChartFailError } from "../../template/helm/functions";
import { WRITE_OPTIONS } from "../../template/helm/yaml";
import { isRecord } from "../../util/values";
import { VERSION } from "../../util/version";
import { INSTALLER, RenderedObject, refTo } from "../objects/manifest";
import { renderRecord } from "../objects/record";
import type { ChartAssets } from "./assets";
import { readValues, ValuesError } from "./values";

export interface RenderedRelease {
  /** They are created if they are missing, and never changed or removed. */
  namespaces: RenderedObject[];
  record: RenderedObject;
  /** In the order in which to apply them. */
  objects: RenderedObject[];
}

/** A role must exist before its binding, and all that a pod needs before its Deployment. `*` is any other kind. */
const APPLY_ORDER = [
  "ServiceAccount",
  "ClusterRole",
  "ClusterRoleBinding",
  "Role",
  "RoleBinding",
  "*",
  "Deployment",
];

/** Renders the chart, and adds what Helm would make by itself: the namespace and a record of the release. */
export function render(
  { files }: ChartAssets,
  namespace: string,
  valuesYaml: string,
  apiVersions: readonly string[] = [],
): RenderedRelease {
  if (!isNamespaceName(namespace)) throw new ValuesError(`"${namespace}" is not the name of a namespace.`);
  let documents: unknown;
  try {
    documents = renderChart(
      files,
      readValues(files, valuesYaml),
      { Namespace: namespace, Service: INSTALLER },
      apiVersions,
    );
  } catch (error) {
    throw error instanceof ChartFailError ? new ValuesError(error.message) : error;
  }
  const all = v.parse(v.array(RenderedObject), documents);
  const objects = all.filter(({ kind }) => kind !== "Namespace").sort((a, b) => rankOf(a) - rankOf(b));
  return {
    namespaces: [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
      ...all.filter(({ kind }) => kind === "Namespace"),
    ],
    record: renderRecord(namespace, { version: VERSION, values: valuesYaml, objects: objects.map(refTo) }),
    objects,
  };
}

function rankOf({ kind }: RenderedObject): number {
  return APPLY_ORDER.indexOf(APPLY_ORDER.includes(kind) ? kind : "*");
}

/** The manifests as one file, for `kubectl apply` or GitOps. */
export function toYaml({ namespaces, record, objects }: RenderedRelease): string {
  return [...namespaces, record, ...objects]
    .map((manifest) => stringify(manifest, WRITE_OPTIONS))
    .join("---\n");
}

/** The manifests for a person to read. */
export function toPreview(rendered: RenderedRelease): string {
  return toYaml({ ...rendered, objects: rendered.objects.map(withSizesOfParts) });
}

/** Replaces each part of the bundle by its size. */
export function withSizesOfParts(manifest: RenderedObject): RenderedObject {
  if (!isRecord(manifest.binaryData)) return manifest;
  const sizes = Object.entries(manifest.binaryData).map(([key, text]) => [
    key,
    `(${Buffer.byteLength(String(text), "base64")} bytes)`,
  ]);
  return { ...manifest, binaryData: Object.fromEntries(sizes) };
}
