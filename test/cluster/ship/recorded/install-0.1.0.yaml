# What `undrift install --output` of release 0.1.0 saved: the record `undrift-install`, which holds the values, and the
# objects that it lists. Only the content of the bundle and the script that unpacks it were cut out.
---
{ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "recorded-undrift" } }
---
{
  "apiVersion": "v1",
  "kind": "ConfigMap",
  "metadata":
    {
      "name": "undrift-install",
      "namespace": "recorded-undrift",
      "labels": { "app.kubernetes.io/managed-by": "undrift-install" },
    },
  "data":
    {
      "version": "0.1.0",
      "values": "# Written for 0.1.0.\nnamespaces: [recorded-shop]\nfeatures: { reflect: no, rollout: no }\nargs: [--reload-strategy=annotations]\nfiles: { note.txt: hello }\nresources:\n",
      "objects": '[{"apiVersion":"v1","kind":"ServiceAccount","namespace":"recorded-undrift","name":"undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","name":"undrift:recorded-undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding","name":"undrift:recorded-undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","namespace":"recorded-shop","name":"undrift:recorded-undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","namespace":"recorded-shop","name":"undrift:recorded-undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","namespace":"recorded-undrift","name":"undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","namespace":"recorded-undrift","name":"undrift"},{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","namespace":"recorded-undrift","name":"undrift-viewer"},{"apiVersion":"v1","kind":"ConfigMap","namespace":"recorded-undrift","name":"undrift-control"},{"apiVersion":"v1","kind":"ConfigMap","namespace":"recorded-undrift","name":"undrift-files-8a19ee86b0c7"},{"apiVersion":"v1","kind":"ConfigMap","namespace":"recorded-undrift","name":"undrift-bundle-b53cc01c7054-00"},{"apiVersion":"v1","kind":"ConfigMap","namespace":"recorded-undrift","name":"undrift-bundle-b53cc01c7054-01"},{"apiVersion":"v1","kind":"Service","namespace":"recorded-undrift","name":"undrift"},{"apiVersion":"apps/v1","kind":"Deployment","namespace":"recorded-undrift","name":"undrift"}]',
    },
}
---
{
  "apiVersion": "v1",
  "kind": "ServiceAccount",
  "metadata":
    {
      "name": "undrift",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "ClusterRole",
  "metadata":
    {
      "name": "undrift:recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "rules":
    [
      { "apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"] },
      {
        "apiGroups": ["apiextensions.k8s.io"],
        "resources": ["customresourcedefinitions"],
        "verbs": ["get", "list", "watch"],
      },
    ],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "ClusterRoleBinding",
  "metadata":
    {
      "name": "undrift:recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "roleRef":
    { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "undrift:recorded-undrift" },
  "subjects": [{ "kind": "ServiceAccount", "name": "undrift", "namespace": "recorded-undrift" }],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "Role",
  "metadata":
    {
      "name": "undrift:recorded-undrift",
      "namespace": "recorded-shop",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "rules":
    [
      { "apiGroups": [""], "resources": ["events"], "verbs": ["create"] },
      {
        "apiGroups": [""],
        "resources": ["secrets", "configmaps", "pods"],
        "verbs": ["get", "list", "watch"],
      },
      {
        "apiGroups": ["apps"],
        "resources": ["deployments", "statefulsets", "daemonsets"],
        "verbs": ["get", "list", "watch", "patch"],
      },
      { "apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["get", "list", "watch"] },
      {
        "apiGroups": ["batch"],
        "resources": ["jobs"],
        "verbs": ["get", "list", "watch", "create", "delete"],
      },
      { "apiGroups": ["argoproj.io"], "resources": ["rollouts"], "verbs": ["get", "list", "watch", "patch"] },
      {
        "apiGroups": ["secrets-store.csi.x-k8s.io"],
        "resources": ["secretproviderclasses", "secretproviderclasspodstatuses"],
        "verbs": ["get", "list", "watch"],
      },
    ],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "RoleBinding",
  "metadata":
    {
      "name": "undrift:recorded-undrift",
      "namespace": "recorded-shop",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "undrift:recorded-undrift" },
  "subjects": [{ "kind": "ServiceAccount", "name": "undrift", "namespace": "recorded-undrift" }],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "Role",
  "metadata":
    {
      "name": "undrift",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "rules":
    [
      { "apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch", "create", "update"] },
      { "apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"] },
      { "apiGroups": [""], "resources": ["events"], "verbs": ["create"] },
    ],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "RoleBinding",
  "metadata":
    {
      "name": "undrift",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "undrift" },
  "subjects": [{ "kind": "ServiceAccount", "name": "undrift", "namespace": "recorded-undrift" }],
}
---
{
  "apiVersion": "rbac.authorization.k8s.io/v1",
  "kind": "Role",
  "metadata":
    {
      "name": "undrift-viewer",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "rules":
    [
      { "apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"] },
      { "apiGroups": [""], "resources": ["pods/portforward"], "verbs": ["get", "create"] },
    ],
}
---
{
  "apiVersion": "v1",
  "kind": "ConfigMap",
  "metadata":
    {
      "name": "undrift-control",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
}
---
{
  "apiVersion": "v1",
  "kind": "ConfigMap",
  "metadata":
    {
      "name": "undrift-files-8a19ee86b0c7",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "immutable": true,
  "data": { "note.txt": "hello" },
}
---
{
  "apiVersion": "v1",
  "kind": "ConfigMap",
  "metadata":
    {
      "name": "undrift-bundle-b53cc01c7054-00",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "immutable": true,
  "binaryData": { "agent.js.00": "AA==" },
}
---
{
  "apiVersion": "v1",
  "kind": "ConfigMap",
  "metadata":
    {
      "name": "undrift-bundle-b53cc01c7054-01",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "immutable": true,
  "binaryData": { "agent.js.01": "AA==" },
}
---
{
  "apiVersion": "v1",
  "kind": "Service",
  "metadata":
    {
      "name": "undrift",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "spec":
    {
      "selector": { "app.kubernetes.io/name": "undrift", "app.kubernetes.io/component": "agent" },
      "ports": [{ "name": "http", "port": 9090, "targetPort": "http" }],
    },
}
---
{
  "apiVersion": "apps/v1",
  "kind": "Deployment",
  "metadata":
    {
      "name": "undrift",
      "namespace": "recorded-undrift",
      "labels":
        {
          "app.kubernetes.io/name": "undrift",
          "app.kubernetes.io/component": "agent",
          "app.kubernetes.io/version": "0.1.0",
          "app.kubernetes.io/managed-by": "undrift-install",
        },
    },
  "spec":
    {
      "replicas": 1,
      "strategy": { "type": "Recreate" },
      "revisionHistoryLimit": 2,
      "selector":
        { "matchLabels": { "app.kubernetes.io/name": "undrift", "app.kubernetes.io/component": "agent" } },
      "template":
        {
          "metadata":
            {
              "labels":
                {
                  "app.kubernetes.io/name": "undrift",
                  "app.kubernetes.io/component": "agent",
                  "app.kubernetes.io/version": "0.1.0",
                  "app.kubernetes.io/managed-by": "undrift-install",
                },
            },
          "spec":
            {
              "serviceAccountName": "undrift",
              "enableServiceLinks": false,
              "securityContext":
                {
                  "runAsNonRoot": true,
                  "runAsUser": 65532,
                  "runAsGroup": 65532,
                  "seccompProfile": { "type": "RuntimeDefault" },
                },
              "containers":
                [
                  {
                    "name": "undrift",
                    "image": "node:24-alpine",
                    "imagePullPolicy": "IfNotPresent",
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "securityContext":
                      {
                        "allowPrivilegeEscalation": false,
                        "readOnlyRootFilesystem": true,
                        "capabilities": { "drop": ["ALL"] },
                      },
                    "resources": {},
                    "command": ["node", "/app/agent.js"],
                    "args":
                      ["--features=reload", "--namespaces=recorded-shop", "--reload-strategy=annotations"],
                    "env":
                      [
                        {
                          "name": "POD_NAMESPACE",
                          "valueFrom": { "fieldRef": { "fieldPath": "metadata.namespace" } },
                        },
                        { "name": "POD_NAME", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
                        { "name": "POD_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.podIP" } } },
                      ],
                    "ports": [{ "name": "http", "containerPort": 9090 }],
                    "startupProbe":
                      {
                        "httpGet": { "path": "/livez", "port": "http" },
                        "periodSeconds": 2,
                        "timeoutSeconds": 5,
                        "failureThreshold": 60,
                      },
                    "livenessProbe":
                      {
                        "httpGet": { "path": "/livez", "port": "http" },
                        "periodSeconds": 20,
                        "timeoutSeconds": 10,
                        "failureThreshold": 6,
                      },
                    "readinessProbe":
                      {
                        "httpGet": { "path": "/readyz", "port": "http" },
                        "periodSeconds": 5,
                        "timeoutSeconds": 5,
                        "failureThreshold": 6,
                      },
                    "volumeMounts":
                      [
                        { "name": "app", "mountPath": "/app", "readOnly": true },
                        { "name": "files", "mountPath": "/etc/undrift", "readOnly": true },
                      ],
                  },
                ],
              "initContainers":
                [
                  {
                    "name": "unpack",
                    "image": "node:24-alpine",
                    "imagePullPolicy": "IfNotPresent",
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "securityContext":
                      {
                        "allowPrivilegeEscalation": false,
                        "readOnlyRootFilesystem": true,
                        "capabilities": { "drop": ["ALL"] },
                      },
                    "resources": {},
                    "command": ["node", "-e", ""],
                    "args":
                      [
                        "/bundle",
                        "/app",
                        "agent.js=b53cc01c7054d43dfcf15cd435b874c6aef7d2e342ee0c6a5152f23be43e1f0f",
                      ],
                    "volumeMounts":
                      [
                        { "name": "bundle", "mountPath": "/bundle", "readOnly": true },
                        { "name": "app", "mountPath": "/app" },
                      ],
                  },
                ],
              "volumes":
                [
                  { "name": "app", "emptyDir": { "sizeLimit": "32Mi" } },
                  {
                    "name": "bundle",
                    "projected":
                      {
                        "sources":
                          [
                            { "configMap": { "name": "undrift-bundle-b53cc01c7054-00" } },
                            { "configMap": { "name": "undrift-bundle-b53cc01c7054-01" } },
                          ],
                      },
                  },
                  { "name": "files", "configMap": { "name": "undrift-files-8a19ee86b0c7" } },
                ],
              "nodeSelector": { "kubernetes.io/os": "linux" },
            },
        },
    },
}
