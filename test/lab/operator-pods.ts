// For each shipped profile: an owner, and a pod in the shape that its operator gives it. docs/reference/rollout.md has the
// versions that these follow. Each pod has the operator's own additions, which must not count as drift.

const RESOURCES = { requests: { cpu: "500m", memory: "1Gi" }, limits: { cpu: 1, memory: "1Gi" } };
const TOLERATIONS = [{ key: "dedicated", operator: "Exists", effect: "NoSchedule" }];
const fromSecret = (name, secret) => ({ name, valueFrom: { secretKeyRef: { name: secret, key: "value" } } });
const TOKEN = fromSecret("TOKEN", "token");
const scratch = (name) => ({ name, emptyDir: {} });

function strimziPod({ metadata, spec }, container, labels) {
  const { pod = {}, kafkaContainer, connectContainer } = spec.template ?? {};
  const { env = [], volumeMounts = [] } = kafkaContainer ?? connectContainer ?? {};
  return {
    labels: {
      ...labels,
      "app.kubernetes.io/managed-by": "strimzi-cluster-operator",
      ...pod.metadata?.labels,
    },
    annotations: { "strimzi.io/revision": "1a2b3c4d", ...pod.metadata?.annotations },
    spec: {
      containers: [
        {
          name: container,
          image: spec.image ?? "quay.invalid/strimzi/kafka:1.2.0",
          resources: spec.resources,
          env: [{ name: "STRIMZI_KAFKA_GC_LOG_ENABLED", value: "false" }, ...env],
          volumeMounts: [{ name: "strimzi-tmp", mountPath: "/tmp" }, ...volumeMounts],
        },
      ],
      volumes: [scratch("strimzi-tmp"), ...(pod.volumes ?? [])],
      subdomain: metadata.name,
      tolerations: pod.tolerations,
      schedulerName: pod.schedulerName ?? "default-scheduler",
      terminationGracePeriodSeconds: 1,
    },
  };
}
const brokerLabels = (cluster) => ({
  "strimzi.io/kind": "Kafka",
  "strimzi.io/component-type": "kafka",
  "strimzi.io/cluster": cluster,
});

export const OPERATORS = {
  Cluster: {
    apiVersion: "postgresql.cnpg.io/v1",
    plural: "clusters",
    spec: {
      instances: 2,
      imageName: "example.invalid/postgresql:17",
      resources: RESOURCES,
      env: [TOKEN],
      affinity: { tolerations: TOLERATIONS },
      storage: { size: "1Gi" },
    },
    pod: ({ metadata, spec }) => ({
      labels: { "cnpg.io/cluster": metadata.name, "cnpg.io/podRole": "instance" },
      annotations: {
        "kubectl.kubernetes.io/restartedAt": metadata.annotations?.["kubectl.kubernetes.io/restartedAt"],
      },
      spec: {
        initContainers: [
          {
            name: "bootstrap-controller",
            image: "example.invalid/cloudnative-pg:1.30.0",
            resources: spec.resources,
          },
        ],
        containers: [
          {
            name: "postgres",
            image: spec.imageName,
            resources: spec.resources,
            env: [{ name: "PGPORT", value: "5432" }, ...spec.env],
          },
        ],
        volumes: [scratch("scratch-data")],
        tolerations: spec.affinity.tolerations,
        terminationGracePeriodSeconds: 1,
      },
    }),
  },
  Kafka: {
    apiVersion: "kafka.strimzi.io/v1",
    plural: "kafkas",
    spec: {
      kafka: {
        image: "example.invalid/kafka:4.1",
        config: { "num.partitions": 3 },
        template: { kafkaContainer: { env: [TOKEN] } },
      },
    },
    pod: ({ metadata, spec }) =>
      strimziPod({ metadata, spec: spec.kafka }, "kafka", brokerLabels(metadata.name)),
  },
  KafkaNodePool: {
    apiVersion: "kafka.strimzi.io/v1",
    plural: "kafkanodepools",
    spec: {
      replicas: 2,
      roles: ["broker"],
      resources: RESOURCES,
      template: { pod: { tolerations: TOLERATIONS }, kafkaContainer: { env: [TOKEN] } },
    },
    pod: (owner) => strimziPod(owner, "kafka", brokerLabels("main")),
  },
  KafkaConnect: {
    apiVersion: "kafka.strimzi.io/v1",
    plural: "kafkaconnects",
    spec: {
      replicas: 2,
      bootstrapServers: "main-kafka-bootstrap:9092",
      resources: RESOURCES,
      template: {
        pod: { volumes: [{ name: "login", secret: { secretName: "token" } }] },
        connectContainer: { volumeMounts: [{ name: "login", mountPath: "/mnt/login" }] },
      },
    },
    pod: (owner) =>
      strimziPod(owner, `${owner.metadata.name}-connect`, {
        "strimzi.io/kind": "KafkaConnect",
        "strimzi.io/component-type": "kafka-connect",
        "strimzi.io/cluster": owner.metadata.name,
      }),
  },
  RabbitmqCluster: {
    apiVersion: "rabbitmq.com/v1beta1",
    plural: "rabbitmqclusters",
    spec: {
      replicas: 2,
      image: "example.invalid/rabbitmq:4",
      resources: RESOURCES,
      tolerations: TOLERATIONS,
      terminationGracePeriodSeconds: 1,
      tls: { secretName: "token" },
      override: {
        statefulSet: {
          spec: {
            template: { spec: { containers: [{ name: "rabbitmq", env: [{ name: "LANG", value: "C" }] }] } },
          },
        },
      },
    },
    pod: ({ metadata, spec }) => ({
      labels: {
        "app.kubernetes.io/name": metadata.name,
        "app.kubernetes.io/component": "rabbitmq",
        "app.kubernetes.io/part-of": "rabbitmq",
      },
      spec: {
        initContainers: [{ name: "setup-container", image: spec.image }],
        containers: [
          {
            name: "rabbitmq",
            image: spec.image,
            resources: spec.resources,
            env: [
              { name: "RABBITMQ_USE_LONGNAME", value: "true" },
              ...spec.override.statefulSet.spec.template.spec.containers[0].env,
            ],
            volumeMounts: [{ name: "rabbitmq-tls", mountPath: "/etc/rabbitmq-tls/" }],
          },
        ],
        volumes: [
          { name: "rabbitmq-tls", projected: { sources: [{ secret: { name: spec.tls.secretName } }] } },
        ],
        tolerations: spec.tolerations,
        terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      },
    }),
  },
  Dragonfly: {
    apiVersion: "dragonflydb.io/v1alpha1",
    plural: "dragonflies",
    spec: {
      replicas: 2,
      resources: RESOURCES,
      tlsSecretRef: { name: "token" },
      podMetadata: { labels: { team: "shop" } },
    },
    pod: ({ metadata, spec }) => ({
      labels: {
        app: metadata.name,
        "app.kubernetes.io/name": "dragonfly",
        "app.kubernetes.io/part-of": "dragonfly",
        ...spec.podMetadata.labels,
      },
      annotations: spec.podMetadata.annotations,
      spec: {
        containers: [
          {
            name: "dragonfly",
            image: "example.invalid/dragonfly:1",
            args: ["--tls"],
            resources: spec.resources,
            env: [{ name: "HEALTHCHECK_PORT", value: "9999" }],
          },
        ],
        volumes: [{ name: "dragonfly-tls", secret: { secretName: spec.tlsSecretRef.name } }],
        securityContext: { fsGroup: 999 },
      },
    }),
  },
  OpenTelemetryCollector: {
    apiVersion: "opentelemetry.io/v1beta1",
    plural: "opentelemetrycollectors",
    spec: {
      replicas: 2,
      mode: "deployment",
      resources: RESOURCES,
      env: [TOKEN],
      config: { receivers: { otlp: {} } },
    },
    pod: ({ metadata, spec }) => ({
      labels: {
        "app.kubernetes.io/managed-by": "opentelemetry-operator",
        "app.kubernetes.io/component": "opentelemetry-collector",
        "app.kubernetes.io/instance": `${metadata.namespace}.${metadata.name}`,
      },
      annotations: { ...metadata.annotations, "prometheus.io/scrape": "true" },
      spec: {
        containers: [
          {
            name: "otc-container",
            image: "example.invalid/otelcol:1",
            resources: spec.resources,
            env: [...spec.env, { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
          },
        ],
        volumes: [scratch("otc-internal")],
        terminationGracePeriodSeconds: 1,
      },
    }),
  },
  Prometheus: {
    apiVersion: "monitoring.coreos.com/v1",
    plural: "prometheuses",
    spec: {
      replicas: 2,
      resources: RESOURCES,
      containers: [{ name: "prometheus", env: [{ name: "TZ", value: "UTC" }] }],
      thanos: { objectStorageConfig: { name: "token", key: "value" } },
    },
    pod: ({ metadata, spec }) => ({
      labels: {
        "app.kubernetes.io/managed-by": "prometheus-operator",
        "app.kubernetes.io/name": "prometheus",
        prometheus: metadata.name,
      },
      annotations: {
        "kubectl.kubernetes.io/default-container": "prometheus",
        ...spec.podMetadata?.annotations,
      },
      spec: {
        containers: [
          {
            name: "prometheus",
            image: "example.invalid/prometheus:3",
            resources: spec.resources,
            env: spec.containers[0].env,
          },
          { name: "config-reloader", image: "example.invalid/reloader:1" },
          {
            name: "thanos-sidecar",
            image: "example.invalid/thanos:1",
            env: [fromSecret("OBJSTORE_CONFIG", "token")],
          },
        ],
      },
    }),
  },
};

/** A pod of a RayCluster's group, or its head. */
export function rayPod(
  { metadata, spec },
  { groupName, template, labels, resources = {}, rayStartParams = {} },
) {
  const [ray, ...others] = template.spec.containers;
  const type = groupName ? "worker" : "head";
  const options = Object.entries({ ...rayStartParams, ...resources, labels: JSON.stringify(labels) }).map(
    (pair) => `--${pair.join("=")}`,
  );
  const own = [...(ray.command ?? []), ...(ray.args ?? [])].join(" ");
  const auth = spec.authOptions?.mode === "token" ? [{ name: "RAY_AUTH_MODE", value: "token" }] : [];
  const env = [...(ray.env ?? []), ...auth, { name: "RAY_PORT", value: "6379" }];
  const waiter = { name: "wait-gcs-ready", image: ray.image, env };
  return {
    labels: {
      ...template.metadata?.labels,
      ...labels,
      "ray.io/cluster": metadata.name,
      "ray.io/group": groupName ?? "headgroup",
      "ray.io/node-type": type,
    },
    spec: {
      ...template.spec,
      initContainers: [...(template.spec.initContainers ?? []), ...(groupName ? [waiter] : [])],
      containers: [
        {
          ...ray,
          command: ["/bin/bash", "-c", "--"],
          args: [`${own && `${own} && `}ulimit -n 65536; ray start ${options.join(" ")}`],
          env,
          ports: [...(ray.ports ?? []), { name: "metrics", containerPort: 8080 }],
          volumeMounts: [...(ray.volumeMounts ?? []), { name: "shared-mem", mountPath: "/dev/shm" }],
          readinessProbe: ray.readinessProbe ?? { exec: { command: ["bash", "-c", "wget"] } },
        },
        ...others,
      ],
      volumes: [...(template.spec.volumes ?? []), { name: "shared-mem", emptyDir: { medium: "Memory" } }],
    },
  };
}
