{{- $agents := (include "undrift.agents" . | fromYaml).agents }}
{{- if .Values.scriptsOnly }}
{{- if or .Values.image.repository (not .Subcharts.bundle) }}
{{- fail "scriptsOnly needs the packaged chart and no image.repository; an image holds jq and Lua already" }}
{{- end }}
{{- $agents = list (dict "component" "triggers" "namespace" .Release.Namespace "scripts" true) }}
{{- end }}

{{- /* The parts that this release delivers, by key, and the agents that get each. */}}
{{- $parts := dict }}
{{- range $agent := $agents }}
{{- $context := set (pick $ "Values" "Release" "Chart" "Files" "Subcharts") "agent" $agent }}
{{- range $file := (include "undrift.bundle" $context | fromYaml).files }}
{{- $isScript := eq $file.for "scripts" }}
{{- if ternary $isScript (not (and $isScript (eq (toString $agent.scripts) "separate"))) (not (empty $.Values.scriptsOnly)) }}
{{- range $file.parts }}
{{- $copy := dict "name" .configMap "namespace" $agent.namespace }}
{{- $_ := set $copy "labels" (set (include "undrift.labels" $context | fromYaml) "undrift.dev/bundle" $file.name) }}
{{- $_ = set $parts .key (append (get $parts .key | default list) $copy) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The copies of a part must follow each other, or gzip would store each of them in Helm's release. */}}
{{- range $key, $copies := $parts }}
{{- range $copies }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml . | nindent 2 }}
immutable: true
binaryData:
  {{ $key }}: {{ $.Subcharts.bundle.Files.Get $key | quote }}
{{- end }}
{{- end }}
