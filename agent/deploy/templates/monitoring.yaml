{{- include "undrift.eachAgent" (list . "undrift.monitoring") }}

{{- if and .Values.monitoring.dashboard (not .Values.scriptsOnly) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: undrift-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "app.kubernetes.io/name" "undrift" "grafana_dashboard" "1") (.Values.commonLabels | default dict) | toYaml | nindent 4 }}
data:
  undrift.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}

{{- define "undrift.monitoring" }}
{{- $labels := merge (include "undrift.labels" . | fromYaml) (.Values.monitoring.labels | default dict) }}
{{- $metadata := dict "name" "undrift" "namespace" .agent.namespace "labels" $labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "undrift.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- range $key, $duration := pick .Values.monitoring "interval" "scrapeTimeout" }}{{ if $duration }}
      {{ $key }}: {{ $duration }}
      {{- end }}{{ end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- $spec := .Files.Get "files/alerts.yaml" | replace "AGENT_NAMESPACE" .agent.namespace | fromYaml }}
{{- $alerts := dict }}
{{- range (first $spec.groups).rules }}{{ $_ := set $alerts .alert . }}{{ end }}
{{- range $name, $duration := .Values.monitoring.alertsFor }}
{{- if not (hasKey $alerts $name) }}{{ fail (printf "Bad value at monitoring.alertsFor.%s: there is no such alert." $name) }}{{ end }}
{{- if $duration }}{{ $_ := set (get $alerts $name) "for" $duration }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
