{{/*
The agents to run, as YAML: the main one, and the one for triggers. Each has a namespace to itself, so
its objects have fixed names. Those outside that namespace carry the namespace in their name.
*/}}
{{- define "undrift.agents" -}}
{{- $features := (include "undrift.features" . | fromYaml).enabled }}
{{- /* `undrift install` stores no release that jq and Lua must fit in, and ends pause periods without a Job. */}}
{{- $isInstaller := eq .Release.Service "undrift-install" }}
{{- $agents := list }}
{{- if $features }}
{{- $agent := dict "component" "agent" "namespace" .Release.Namespace "features" $features "scripts" false }}
{{- $_ := set $agent "uninstallHook" (and .Values.uninstallHook (has "reload" $features) (not $isInstaller)) }}
{{- $agents = append $agents (merge $agent (pick .Values "namespaces" "args" "env" "envFrom" "extraVolumes" "extraVolumeMounts" "serviceAccount")) }}
{{- end }}
{{- with .Values.triggers }}{{ if .enabled }}
{{- $namespace := .namespace | default (printf "%s-triggers" (trimSuffix "-system" $.Release.Namespace)) }}
{{- $watched := .namespaces | default $.Values.namespaces }}
{{- if not $watched }}
{{- fail "The value triggers.namespaces must list the namespaces whose ServiceAccounts Sensors may act as." }}
{{- end }}
{{- if eq $namespace $.Release.Namespace }}
{{- fail "The value triggers.namespace must not be the agent's namespace." }}
{{- end }}
{{- if or (has $namespace $watched) (has $.Release.Namespace $watched) }}
{{- fail "The value triggers.namespaces must not hold a namespace of Undrift's, or a Sensor could act as the agent." }}
{{- end }}
{{- $agent := dict "component" "triggers" "namespace" $namespace "features" (list "trigger") "namespaces" $watched }}
{{- $_ := set $agent "scripts" (or $isInstaller .scripts) }}
{{- $agents = append $agents (merge $agent (pick . "args" "env" "serviceAccount")) }}
{{- end }}{{ end }}
{{- if not $agents }}{{ fail "Every feature is off, so there is nothing to install." }}{{ end }}
{{- with .Values.image }}{{ if and (not .repository) (or .tag .digest) }}
{{- fail "The values image.tag and image.digest need image.repository. To pin Node, set nodeImage." }}
{{- end }}{{ end }}
{{- toYaml (dict "agents" (ternary list $agents (not (empty .Values.scriptsOnly)))) }}
{{- end }}

{{/* The documents of rbac.yaml, as YAML. */}}
{{- define "undrift.roles" -}}
roles:
{{- range .Files.Get "rbac.yaml" | replace "\r" "" | splitList "\n---\n" | rest }}
  - {{- nindent 4 . }}
{{- end }}
{{- end }}

{{/*
The main agent's features that are on, as YAML. rbac.yaml says which features exist, so this checks
their names in place of the schema.
*/}}
{{- define "undrift.features" -}}
{{- $known := list }}
{{- range (include "undrift.roles" . | fromYaml).roles }}
{{- with .metadata.labels }}{{ if .feature }}{{ $known = append $known .for }}{{ end }}{{ end }}
{{- end }}
{{- range $known }}
{{- if not (hasKey $.Values.features .) }}{{ fail (printf "Bad value at features.%s: it cannot be null." .) }}{{ end }}
{{- end }}
{{- $enabled := list }}
{{- range $name, $isOn := .Values.features }}
{{- if not (has $name $known) }}{{ fail (printf "Bad value at features.%s: there is no such value." $name) }}{{ end }}
{{- if $isOn }}{{ $enabled = append $enabled $name }}{{ end }}
{{- end }}
{{- toYaml (dict "enabled" $enabled) }}
{{- end }}

{{/* Renders a named template once for each agent, which it finds in `.agent`. */}}
{{- define "undrift.eachAgent" -}}
{{- $root := index . 0 }}
{{- $template := index . 1 }}
{{- range (include "undrift.agents" $root | fromYaml).agents }}
{{- $context := pick $root "Values" "Release" "Chart" "Files" "Subcharts" "Capabilities" }}
{{ include $template (set $context "agent" .) }}
{{- end }}
{{- end }}

{{- define "undrift.selector" -}}
app.kubernetes.io/name: undrift
app.kubernetes.io/component: {{ .agent.component }}
{{- end }}

{{- define "undrift.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service }}
{{- toYaml (merge (include "undrift.selector" . | fromYaml) $own (.Values.commonLabels | default dict)) }}
{{- end }}

{{/* The metadata of an object in the agent's namespace. Arguments: the context and the name. */}}
{{- define "undrift.metadata" -}}
{{- $context := index . 0 -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ $context.agent.namespace | quote }}
  labels: {{- include "undrift.labels" $context | nindent 4 }}
{{- end }}

{{/*
The agent's files that are delivered in ConfigMaps, as YAML. There are none with an image, or in the chart's
source, which has no bundle. They are in a subchart, because Helm stores a chart's own files in the release.
*/}}
{{- define "undrift.bundle" -}}
{{- $files := list }}
{{- if and (not .Values.image.repository) .Subcharts.bundle }}
{{- range .Subcharts.bundle.Files.Get "index.json" | fromJsonArray }}
{{- $isWanted := dict "every" true "triggers" (eq $.agent.component "triggers") "scripts" $.agent.scripts }}
{{- if get $isWanted .for }}{{ $files = append $files . }}{{ end }}
{{- end }}
{{- end }}
{{- toYaml (dict "files" $files) }}
{{- end }}
