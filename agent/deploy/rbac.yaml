# All that the agent may do. The chart makes its roles from this file, and the
# tests run the agent with exactly these rules. It is not meant to be applied as it is.
#
#   for:      `every` agent, an option, a name in `profiles`, or a feature. A feature lists all that it needs, as it may run alone.
#   where:    the `cluster`, the `watched` namespaces, or the agent's `own` namespace.
#   feature:  `main` marks a feature of the main agent. It also needs its line under `features` in values.yaml.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: engine-cluster
  labels: { for: every, where: cluster }
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Tells when a kind is installed or removed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: engine-watched
  labels: { for: every, where: watched }
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: engine-own
  labels: { for: every, where: own }
rules:
  # The ledger.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update]
  # The stop button and resync requests.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ha
  labels: { for: ha, where: own }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: uninstall-hook
  labels: { for: uninstall-hook, where: own }
rules:
  # It presses the stop button, so that no new pause begins.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [undrift-control]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reflect
  labels: { for: reflect, where: watched, feature: main }
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, patch, delete]
  # To stand by while Reflector runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reload
  labels: { for: reload, where: watched, feature: main }
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps, pods]
    verbs: [get, list, watch]
  # To stand by only where Reloader may write.
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]

  # Workloads.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasses, secretproviderclasspodstatuses]
    verbs: [get, list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollout
  labels: { for: rollout, where: watched, feature: main }
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [get, list, watch]
  - apiGroups: [nats.io]
    resources: [natsclusters]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloudnative-pg
  labels: { for: cloudnative-pg, where: watched }
rules:
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: strimzi
  labels: { for: strimzi, where: watched }
rules:
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkas, kafkanodepools, kafkaconnects]
    verbs: [get, list, watch]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rabbitmq
  labels: { for: rabbitmq, where: watched }
rules:
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dragonfly
  labels: { for: dragonfly, where: watched }
rules:
  - apiGroups: [dragonflydb.io]
    resources: [dragonflies]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: opentelemetry
  labels: { for: opentelemetry, where: watched }
rules:
  - apiGroups: [opentelemetry.io]
    resources: [opentelemetrycollectors]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: prometheus
  labels: { for: prometheus, where: watched }
rules:
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheuses]
    verbs: [get, list, watch, patch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trigger
  labels: { for: trigger, where: watched }
rules:
  # Each Sensor and EventSource acts as its own ServiceAccount.
  - apiGroups: [argoproj.io]
    resources: [sensors, eventsources]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [sensors/status, eventsources/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, impersonate]
  # To stand by where Argo Events runs.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
