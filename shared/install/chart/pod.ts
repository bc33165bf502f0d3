import { createHash } from "node:crypto";
import { VERSION } from "../../util/version";
import { AGENT_NAME, type PackedFile, type Rendering, withoutEmpty } from "../objects/manifest";

export const FILES_FOLDER = "/etc/undrift";

/** The files that ConfigMaps must bring. Only triggers run scripts, and an image needs nothing. */
export function bundleOf({ blueprint, values, agent }: Rendering): PackedFile[] {
  if (values.image.repository) return [];
  return blueprint.bundle.filter(({ name }) => name === "agent.js" || agent.component === "triggers");
}

/** Named by its content, so that an edit changes the pod. Undefined if there are no files. */
export function filesConfigMapName({ values: { files } }: Rendering): string | undefined {
  const names = Object.keys(files).sort();
  if (names.length === 0) return undefined;
  const text = names.map((name) => `${name}\n${files[name]}\n`).join("");
  return `undrift-files-${createHash("sha256").update(text).digest("hex").slice(0, 12)}`;
}

export function portsOf({ agent }: Rendering): { name: string; port: number }[] {
  return [
    { name: "http", port: 9090 },
    ...(agent.component === "triggers" ? [{ name: "webhooks", port: 9092 }] : []),
  ];
}

export function podSpec(rendering: Rendering): object {
  const { values } = rendering;
  const {
    imagePullSecrets,
    nodeSelector,
    tolerations,
    affinity,
    topologySpreadConstraints,
    priorityClassName,
  } = values;
  const bundle = bundleOf(rendering);
  const files = filesConfigMapName(rendering);
  const sources = bundle
    .flatMap(({ parts }) => parts)
    .map(({ configMap }) => ({ configMap: { name: configMap } }));
  const bundleVolumes = [
    { name: "app", emptyDir: { sizeLimit: "32Mi" } },
    { name: "bundle", projected: { sources } },
  ];
  return {
    serviceAccountName: AGENT_NAME,
    enableServiceLinks: false,
    securityContext: values.podSecurityContext,
    containers: [agentContainer(rendering)],
    ...withoutEmpty({
      initContainers: bundle.length > 0 ? [unpackContainer(rendering)] : [],
      volumes: [
        ...(bundle.length > 0 ? bundleVolumes : []),
        ...(files ? [{ name: "files", configMap: { name: files } }] : []),
      ],
      imagePullSecrets,
      nodeSelector,
      tolerations,
      affinity,
      topologySpreadConstraints,
      priorityClassName,
    }),
  };
}

function unpackContainer(rendering: Rendering): object {
  return {
    ...container(rendering, "unpack"),
    command: ["node", "-e", rendering.blueprint.unpack],
    args: ["/bundle", "/app", ...bundleOf(rendering).map(({ name, digest }) => `${name}=${digest}`)],
    volumeMounts: [
      { name: "bundle", mountPath: "/bundle", readOnly: true },
      { name: "app", mountPath: "/app" },
    ],
  };
}

function agentContainer(rendering: Rendering): object {
  const { values, agent } = rendering;
  const fromField = (name: string, fieldPath: string): object => ({
    name,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const probe = (
    path: string,
    periodSeconds: number,
    timeoutSeconds: number,
    failureThreshold: number,
  ): object => ({
    httpGet: { path, port: "http" },
    periodSeconds,
    timeoutSeconds,
    failureThreshold,
  });
  const volumeMounts = [
    ...(bundleOf(rendering).length > 0 ? [{ name: "app", mountPath: "/app", readOnly: true }] : []),
    ...(filesConfigMapName(rendering) ? [{ name: "files", mountPath: FILES_FOLDER, readOnly: true }] : []),
  ];
  return {
    ...container(rendering, AGENT_NAME),
    command: ["node", "/app/agent.js"],
    args: [
      `--features=${agent.features.join()}`,
      ...(agent.namespaces.length > 0 ? [`--namespaces=${agent.namespaces.join()}`] : []),
      ...(values.dryRun ? ["--dry-run"] : []),
      ...(values.ha.enabled ? ["--enable-ha"] : []),
      ...agent.args,
    ],
    env: [
      fromField("POD_NAMESPACE", "metadata.namespace"),
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_IP", "status.podIP"),
      ...agent.env,
    ],
    ports: portsOf(rendering).map(({ name, port }) => ({ name, containerPort: port })),
    startupProbe: probe("/livez", 2, 5, 60),
    livenessProbe: probe("/livez", 20, 10, 6),
    readinessProbe: probe("/readyz", 5, 5, 6),
    ...withoutEmpty({ envFrom: agent.envFrom, volumeMounts }),
  };
}

function container({ values }: Rendering, name: string): object {
  const { repository, tag, digest, pullPolicy } = values.image;
  return {
    name,
    image: repository ? `${repository}:${tag || VERSION}${digest && `@${digest}`}` : values.nodeImage,
    imagePullPolicy: pullPolicy,
    terminationMessagePolicy: "FallbackToLogsOnError",
    securityContext: values.securityContext,
    resources: values.resources,
  };
}
