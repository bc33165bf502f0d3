# A certificate that 30 Deployments use, each through a mirror in its own namespace.
# Key 6 deploys them and sets the value `bad`, on which pods crash. Key f corrects it.
apiVersion: v1
kind: Secret
metadata:
  name: tls
  namespace: certs
  annotations:
    reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
    reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces: site-.*
    reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
    undrift.dev/reload-canary: "1"
    undrift.dev/reload-soak: 15s
stringData:
  cert: first
---
apiVersion: v1
kind: Namespace
metadata:
  name: certs
