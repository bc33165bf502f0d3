# Problem 2: a config change restarts nothing, and nothing says why.
#
# Both Deployments ask to be restarted when their config changes, by Reloader's own annotation.
#
# Try: change either ConfigMap and save, or press 2 in the terminal to change both. Only `web` restarts.
# The lens on `ingress-nginx` says why, and a quick fix adds the annotation that it lacks.

# This one names its ConfigMap only in an argument, which `auto` does not follow.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress-nginx
  namespace: ingress
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  selector:
    matchLabels: { app: ingress-nginx }
  template:
    metadata:
      labels: { app: ingress-nginx }
    spec:
      containers:
        - name: controller
          image: registry.k8s.io/ingress-nginx/controller:v1.12.1
          args:
            - /nginx-ingress-controller
            - --configmap=$(POD_NAMESPACE)/nginx
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nginx
  namespace: ingress
data:
  proxy-body-size: 1m
---
# This one mounts its ConfigMap, so it restarts once for each change.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: nginx:1.27
          volumeMounts:
            - { name: settings, mountPath: /etc/web }
      volumes:
        - name: settings
          configMap: { name: web-settings }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-settings
  namespace: shop
data:
  theme: spring-1
---
apiVersion: v1
kind: Namespace
metadata:
  name: ingress
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
