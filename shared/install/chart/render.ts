import { stringify } from "yaml";
import { CONTROL_CONFIG_MAP } from "../../features/common/annotations";
import { isRecord } from "../../util/values";
import { VERSION } from "../../util/version";
import {
  AGENT_NAME,
  agentsFor,
  type ChartAssets,
  labelsOf,
  type Manifest,
  owned,
  type Rendering,
  refTo,
  selectorOf,
  withoutEmpty,
} from "../objects/manifest";
import { renderRecord } from "../objects/record";
import { bundleOf, filesConfigMapName, podSpec, portsOf } from "./pod";
import { renderRoles } from "./roles";
import { checkNamespaceName, readValues } from "./values";

export interface Rendered {
  /** They are created if they are missing, and never changed or removed. */
  namespaces: Manifest[];
  record: Manifest;
  /** In the order in which to apply them. */
  objects: Manifest[];
}

/** What the chart renders for the same values, without Helm. A test keeps the two equal. */
export function render(blueprint: ChartAssets, namespace: string, valuesYaml: string): Rendered {
  checkNamespaceName(namespace);
  const values = readValues(blueprint.values, valuesYaml);
  const renderings = agentsFor(values, namespace).map((agent) => ({ blueprint, values, agent }));
  const objects = renderings.flatMap((one) => [
    ...renderRoles(one),
    ...renderConfig(one),
    ...renderWorkload(one),
  ]);
  return {
    namespaces: [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
      ...renderings
        .filter(({ agent }) => agent.component === "triggers" && values.triggers.createNamespace)
        .map(triggersNamespace),
    ],
    record: renderRecord(namespace, { version: VERSION, values: valuesYaml, objects: objects.map(refTo) }),
    objects,
  };
}

/** To save or apply. */
export function toYaml({ namespaces, record, objects }: Rendered): string {
  // Kubernetes reads YAML 1.1, so `yes` and `on` need quotes.
  const options = { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false } as const;
  return [...namespaces, record, ...objects].map((manifest) => stringify(manifest, options)).join("---\n");
}

/** To read: the same, with each part of the bundle named by its size. */
export function toPreview(rendered: Rendered): string {
  const objects = rendered.objects.map((manifest) => {
    if (!isRecord(manifest.binaryData)) return manifest;
    const sizes = Object.entries(manifest.binaryData).map(([key, text]) => [
      key,
      `(${Buffer.byteLength(String(text), "base64")} bytes)`,
    ]);
    return { ...manifest, binaryData: Object.fromEntries(sizes) };
  });
  return toYaml({ ...rendered, objects });
}

function triggersNamespace(rendering: Rendering): Manifest {
  const labels = { ...labelsOf(rendering), "pod-security.kubernetes.io/enforce": "restricted" };
  return { apiVersion: "v1", kind: "Namespace", metadata: { name: rendering.agent.namespace, labels } };
}

function renderConfig(rendering: Rendering): Manifest[] {
  const configMap = (name: string, fields = {}): Manifest =>
    owned(rendering, "v1", "ConfigMap", name, fields);
  const files = filesConfigMapName(rendering);
  return [
    configMap(CONTROL_CONFIG_MAP),
    ...(files ? [configMap(files, { immutable: true, data: rendering.values.files })] : []),
    ...bundleOf(rendering)
      .flatMap(({ parts }) => parts)
      .map((part) =>
        configMap(part.configMap, {
          immutable: true,
          binaryData: { [part.key]: part.content.toString("base64") },
        }),
      ),
  ];
}

function renderWorkload(rendering: Rendering): Manifest[] {
  const { ha, podLabels, podAnnotations } = rendering.values;
  const matchLabels = selectorOf(rendering);
  const withSpec = (apiVersion: string, kind: string, spec: object): Manifest =>
    owned(rendering, apiVersion, kind, AGENT_NAME, { spec });
  const ports = portsOf(rendering).map(({ name, port }) => ({ name, port, targetPort: name }));
  return [
    withSpec("v1", "Service", { selector: matchLabels, ports }),
    ...(ha.enabled
      ? [withSpec("policy/v1", "PodDisruptionBudget", { maxUnavailable: 1, selector: { matchLabels } })]
      : []),
    withSpec("apps/v1", "Deployment", {
      replicas: ha.enabled ? ha.replicas : 1,
      strategy: { type: "Recreate" },
      revisionHistoryLimit: 2,
      selector: { matchLabels },
      template: {
        metadata: withoutEmpty({
          labels: { ...podLabels, ...labelsOf(rendering) },
          annotations: podAnnotations,
        }),
        spec: podSpec(rendering),
      },
    }),
  ];
}
