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
{{- end }}
