# `undrift install --values` reads this same format.

features:
  # Mirror Secrets and ConfigMaps, in place of Reflector.
  reflect: true
  # Restart workloads when their config changes, in place of Reloader.
  reload: true
  # Replace the pods that an operator leaves on an old spec.
  rollout: true

# Operators whose pods rollout follows, besides NATS and KubeRay. Each brings the rights that it needs.
# One or more of: cloudnative-pg, strimzi, rabbitmq, dragonfly, opentelemetry, prometheus.
profiles: []

# Watch only these namespaces, with a Role in each. Empty means the whole cluster.
namespaces: []
# Report what is due, and write nothing. The agent is then granted only the right to read.
dryRun: false
# Further flags of the agent, Reloader's among them.
args: []
# Further environment variables, such as Reloader's ALERT_ON_RELOAD.
env: []
envFrom: []
# Files to mount in /etc/undrift, by name. An edit restarts the agent.
files: {}
# Further volumes of the main agent's pod, and where its container mounts them.
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # For the main agent's ServiceAccount.
  annotations: {}

ha:
  # Run several replicas, of which the holder of a Lease writes.
  enabled: false
  replicas: 2

triggers:
  # Run EventSources and Sensors, in a second Deployment that has no right to your Secrets.
  enabled: false
  # The namespaces whose ServiceAccounts it may act as. Empty means those of `namespaces`.
  namespaces: []
  # Where it runs. Empty means the agent's namespace with `-triggers` in place of `-system`, or after it.
  namespace: ""
  createNamespace: true
  # Its own further flags and environment variables.
  args: []
  env: []
  serviceAccount:
    annotations: {}
  # With no image, also deliver jq and Lua. They do not fit in the Secret in which Helm stores this release,
  # so `separate` takes them from a second one, with `scriptsOnly`. `true` is for `helm template` and Argo CD.
  # `undrift install` always delivers them.
  scripts: false

image:
  # An image built from the Dockerfile. Empty means the packaged chart's own bundle, on `nodeImage`.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
nodeImage: docker.io/library/node:24-alpine
imagePullSecrets: []

resources:
  requests: { cpu: 20m, memory: 128Mi }
  limits: { memory: 512Mi }
# Leave out the user and group 65532, since OpenShift assigns its own. `auto` asks the cluster, which
# `helm template` and `undrift install --output` cannot.
openShift: auto
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

nodeSelector: { kubernetes.io/os: linux }
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}

rbac:
  # Further rules in the watched namespaces, such as reading the owner kind of your own rollout profile.
  extraRules: []
  # Subjects to bind to the Role `undrift-viewer`. They can see the findings of every watched namespace.
  viewers: []

# The values below are the chart's alone.

# Before `helm uninstall`, run a Job that ends the pause periods of Deployments.
uninstallHook: true
# Make this a release of nothing but jq and Lua, for the namespace in which triggers run.
scriptsOnly: false
# Install the EventSource and Sensor CRDs where they are missing. They are never replaced or removed.
argoCrds: false

networkPolicy:
  # Admit only scrapes and webhooks. Port-forwards are not subject to it.
  enabled: false
  # Who may scrape, and who may send webhooks. Empty means anyone.
  metricsFrom: []
  webhooksFrom: []
  # Empty leaves egress open. Otherwise it must allow the API server.
  egress: []

monitoring:
  # For the Prometheus Operator.
  serviceMonitor: false
  # How often it scrapes, and how long a scrape may take, such as 30s. Empty means Prometheus's own setting.
  interval: ""
  scrapeTimeout: ""
  alerts: false
  # How long a condition must last before its alert fires, by the alert's name, such as `UndriftAbsent: 3m`.
  alertsFor: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Labels by which Prometheus selects the ServiceMonitor and the alerts.
  labels: {}
