import { groupOf } from "../../kube/objects";
import { isRecord } from "../../util/values";
import type { ProfileInput } from "./profile";

type ProfileFields = NonNullable<ProfileInput["fields"]>;

export const NATS_RESERVED_LABELS = ["app", "nats_cluster", "nats_version"];

const SERVER = "spec.containers[nats]";
const METRICS = "spec.pod.enableMetrics";
const RELOADER = "spec.pod.enableConfigReload";
const BOOTCONFIG = "spec.pod.advertiseExternalIP";

const NATS_TEMPLATE: ProfileFields = [
  {
    from: "spec.template.spec",
    to: "spec",
    rule: "subset",
    except: ["hostname", "subdomain", "containers[0]", "affinity", "shareProcessNamespace"],
  },
  {
    from: "spec.template.spec.containers[0]",
    to: SERVER,
    rule: "subset",
    except: ["name", "image", "command", "ports", "livenessProbe", "resources"],
  },
  {
    from: "spec.template.spec.affinity",
    to: "spec.affinity",
    rule: "subset",
    when: ["!spec.pod.antiAffinity"],
  },
  {
    from: "spec.template.spec.shareProcessNamespace",
    to: "spec.shareProcessNamespace",
    rule: "subset",
    when: [`!${RELOADER}`],
  },
  {
    from: "spec.template.spec.containers[0].resources",
    to: `${SERVER}.resources`,
    rule: "resources",
    when: ["!spec.pod"],
  },
];

const NATS_METRICS_ANNOTATIONS: ProfileFields = ["prometheus.io/scrape", "prometheus.io/port"].flatMap(
  (key) => {
    const to = `metadata.annotations[${key}]`;
    return [
      { from: `spec.pod.annotations[${key}]`, to, rule: "subset", when: [`!${METRICS}`] },
      { from: METRICS, to, rule: "present" },
    ];
  },
);

const NATS_POD_POLICY: ProfileFields = [
  { from: "spec.pod.resources", to: `${SERVER}.resources`, rule: "resources", when: ["spec.pod"] },
  { from: "spec.pod.labels", to: "metadata.labels", rule: "subset", except: NATS_RESERVED_LABELS },
  {
    from: "spec.pod.annotations",
    to: "metadata.annotations",
    rule: "subset",
    except: ["[nats.version]", "[prometheus.io/scrape]", "[prometheus.io/port]"],
  },
  { from: "spec.pod.nodeSelector", to: "spec.nodeSelector", rule: "subset", replaces: true },
  { from: "spec.pod.tolerations", to: "spec.tolerations", rule: "subset", replaces: true },
  { from: "spec.pod.natsEnv", to: `${SERVER}.env`, rule: "subset" },
  { from: "spec.pod.volumeMounts", to: `${SERVER}.volumeMounts`, rule: "subset" },
  { from: "spec.pod.antiAffinity", to: "spec.affinity.podAntiAffinity", rule: "present" },
  { from: RELOADER, to: "spec.containers[reloader]", rule: "present" },
  { from: RELOADER, to: "spec.shareProcessNamespace", rule: "present" },
  { from: METRICS, to: "spec.containers[metrics]", rule: "present" },
  { from: BOOTCONFIG, to: "spec.initContainers[bootconfig]", rule: "present" },
];

const NATS_HASHED: ProfileFields = [
  { from: "spec.pod.reloader*", rule: "hash", when: [RELOADER] },
  { from: "spec.pod.metrics*", rule: "hash", when: [METRICS] },
  { from: "spec.pod.bootconfig*", rule: "hash", when: [BOOTCONFIG] },
  ...[
    "spec.pod.*HostPort",
    "spec.gatewayConfig.hostPort",
    "spec.leafnodeConfig.hostPort",
    "spec.websocketConfig.port",
    "spec.tls.*Secret",
    "spec.operatorConfig.secret",
    "spec.serverImage",
    "spec.noAdvertise",
    "spec.tls.enableHttps",
  ].map((from) => ({ from, rule: "hash" as const })),
];

/** These go to the servers' config Secret, and not into the pod. */
const NATS_CONFIG: ProfileFields = [
  "natsConfig",
  "auth",
  "extraRoutes",
  "lameDuckDurationSeconds",
  "tls.*",
  "gatewayConfig.*",
  "leafnodeConfig.*",
  "websocketConfig.*",
  "operatorConfig.*",
].map((field) => ({ from: `spec.${field}`, rule: "ignore" }));

const NATS_CLUSTER: ProfileInput = {
  apiVersion: "nats.io/v1alpha2",
  kind: "NatsCluster",
  podSelector: "app=nats,nats_cluster",
  size: "spec.size",
  paused: "spec.paused",
  secrets: ["spec.tls.*Secret", "spec.operatorConfig.secret"],
  settled: [["spec.version", "status.currentVersion"]],
  ignore: ["spec.template.metadata"],
  defaults: {
    "spec.size": 0,
    "spec.version": "2.1.9",
    "spec.serverImage": "nats",
    "spec.noAdvertise": false,
    "spec.tls.enableHttps": false,
    "spec.pod.enableClientsHostPort": false,
    "spec.pod.disableGatewaysHostPort": false,
    "spec.pod.disableLeafnodesHostPort": false,
    "spec.pod.disableWebsocketsHostPort": false,
  },
  fields: [...NATS_TEMPLATE, ...NATS_POD_POLICY, ...NATS_METRICS_ANNOTATIONS, ...NATS_HASHED, ...NATS_CONFIG],
};

/** KubeRay sets these labels itself, whatever the template says. */
const RAY_RESERVED_LABELS = ["[ray.io/cluster]", "[ray.io/group]", "[ray.io/node-type]"];

/** KubeRay puts the command into its own `ray start` line, and sets the restart policy for its autoscaler. */
const RAY_REWRITTEN = ["containers[0].command", "containers[0].args", "restartPolicy"];

/** The head belongs to no group, so it is never evicted. That would end the cluster's jobs. */
const RAY_CLUSTER: ProfileInput = {
  apiVersion: "ray.io/v1",
  kind: "RayCluster",
  podSelector: "ray.io/cluster",
  groups: {
    from: "spec.workerGroupSpecs",
    name: "groupName",
    label: "ray.io/group",
    least: "minReplicas",
    most: "maxReplicas",
    suspended: "suspend",
  },
  needs: [
    {
      name: "head",
      selector: "ray.io/node-type!=worker",
      from: "spec.headGroupSpec",
      when: ["spec.headGroupSpec"],
    },
  ],
  size: "replicas",
  paused: "spec.suspend",
  unsupportedWhen: ["spec.upgradeStrategy.type=Recreate", "numOfHosts>1"],
  defaults: { replicas: 0 },
  ignore: ["spec.upgradeStrategy", "spec.managedBy", "spec.headServiceAnnotations", "spec.networkPolicy"],
  fields: [
    { from: "template.metadata.labels", to: "metadata.labels", rule: "subset", except: RAY_RESERVED_LABELS },
    { from: "labels", to: "metadata.labels", rule: "subset", except: RAY_RESERVED_LABELS },
    { from: "template.metadata.annotations", to: "metadata.annotations", rule: "subset" },
    {
      from: "template.spec",
      to: "spec",
      rule: "subset",
      except: RAY_REWRITTEN,
    },
    ...["rayStartParams", "resources", ...RAY_REWRITTEN.map((path) => `template.spec.${path}`)].map(
      (from) => ({
        from,
        rule: "hash" as const,
      }),
    ),
    { from: "spec.authOptions", rule: "hash", shared: true },
    ...["scaleStrategy", "idleTimeoutSeconds", "priority", "numOfHosts"].map((from) => ({
      from,
      rule: "ignore" as const,
    })),
  ],
};

/** These are always on. */
export const BUILT_IN_PROFILES: readonly ProfileInput[] = [NATS_CLUSTER, RAY_CLUSTER];

/** Whether two objects are of one kind, in whichever version. */
export function isSameKind(object: unknown, type: { apiVersion: string; kind: string }): boolean {
  return (
    isRecord(object) &&
    object.kind === type.kind &&
    typeof object.apiVersion === "string" &&
    groupOf(object.apiVersion) === groupOf(type.apiVersion)
  );
}
