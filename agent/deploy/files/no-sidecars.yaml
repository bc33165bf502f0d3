# For the uninstall Job's pod. A sidecar would keep running, and so the Job would never end.
labels:
  sidecar.istio.io/inject: "false"
  kuma.io/sidecar-injection: disabled
annotations:
  linkerd.io/inject: disabled
  consul.hashicorp.com/connect-inject: "false"
  appmesh.k8s.aws/sidecarInjectorWebhook: disabled
  openservicemesh.io/sidecar-injection: disabled
  dapr.io/enabled: "false"
  sidecar.opentelemetry.io/inject: "false"
  # Vault's init container still writes the files that the agent's flags may name.
  vault.hashicorp.com/agent-pre-populate-only: "true"
