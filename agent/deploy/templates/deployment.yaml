{{- include "undrift.eachAgent" (list . "undrift.deployment") }}

{{- define "undrift.serving" -}}
ports:
  - { name: http, containerPort: 9090 }
  {{- if eq .agent.component "triggers" }}
  - { name: webhooks, containerPort: 9092 }
  {{- end }}
startupProbe: { httpGet: { path: /livez, port: http }, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60 }
livenessProbe: { httpGet: { path: /livez, port: http }, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6 }
{{- end }}

{{- define "undrift.deployment" }}
{{- $pod := include "undrift.pod" . | fromYaml }}
{{- $_ := merge (first $pod.containers) (include "undrift.serving" . | fromYaml) }}
{{- /* A client that is given the main agent's namespace finds the others by this list. */}}
{{- $others := list }}
{{- range (include "undrift.agents" . | fromYaml).agents }}
{{- if and (eq $.agent.component "agent") (ne .component "agent") }}{{ $others = append $others .namespace }}{{ end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "undrift.metadata" (list . "undrift") }}
spec:
  replicas: {{ ternary .Values.ha.replicas 1 .Values.ha.enabled }}
  # A rolling update would mix agents that hold the Lease with one that knows of none, when HA is turned on.
  strategy: { type: Recreate }
  revisionHistoryLimit: 2
  selector:
    matchLabels: {{- include "undrift.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "undrift.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge (dict "undrift.dev/other-agents" (toJson $others)) (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec: {{- toYaml $pod | nindent 6 }}
---
apiVersion: v1
kind: Service
{{ include "undrift.metadata" (list . "undrift") }}
spec:
  selector: {{- include "undrift.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 9090, targetPort: http }
    {{- if eq .agent.component "triggers" }}
    - { name: webhooks, port: 9092, targetPort: webhooks }
    {{- end }}
{{- if .Values.ha.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "undrift.metadata" (list . "undrift") }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "undrift.selector" . | nindent 6 }}
{{- end }}
{{- end }}
