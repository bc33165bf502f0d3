{{- include "undrift.eachAgent" (list . "undrift.config") }}

{{- define "undrift.config" }}
{{- if and (eq .agent.component "triggers") .Values.triggers.createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .agent.namespace | quote }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
    {{- include "undrift.labels" . | nindent 4 }}
  {{- if eq .Release.Service "Helm" }}
  # The namespace holds the ledger, so an uninstall must leave it.
  annotations: { helm.sh/resource-policy: keep }
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "undrift.metadata" (list . "undrift-control") }}
{{- with .Values.files }}
---
apiVersion: v1
kind: ConfigMap
{{ include "undrift.metadata" (list $ (include "undrift.filesName" $)) }}
immutable: true
data: {{ toJson . }}
{{- end }}
{{- range (include "undrift.bundle" . | fromYaml).files }}
{{- if or (eq .name "agent.js") (ne (toString $.agent.scripts) "separate") }}
{{- include "undrift.parts" (list $ .) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The ConfigMaps of one file of the bundle, whose parts are in base64 already. Arguments: the context and the file. */}}
{{- define "undrift.parts" }}
{{- $context := first . }}
{{- range (last .).parts }}
---
apiVersion: v1
kind: ConfigMap
{{ include "undrift.metadata" (list $context .configMap) }}
immutable: true
binaryData:
  {{ .key }}: {{ $context.Subcharts.bundle.Files.Get .key | quote }}
{{- end }}
{{- end }}
