apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
authentication:
  x509: { clientCAFile: /lab/ca.crt }
resolvConf: ""
runtimeRequestTimeout: 10m
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 50Mi }
