{{- include "undrift.eachAgent" (list . "undrift.rbac") }}

{{/* A role and its binding. Arguments: the context, the namespace or "", the name, the rules, the subjects. */}}
{{- define "undrift.grant" }}
{{- $namespace := index . 1 }}
{{- $name := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "undrift.labels" (first .) | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | toYaml | nindent 2 }}
{{- with index . 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }} }
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "undrift.rbac" }}
{{- $wanted := concat .agent.features (list "every" (ternary "ha" "" .Values.ha.enabled)) }}
{{- if has "rollout" .agent.features }}{{ $wanted = concat $wanted (.Values.profiles | default list) }}{{ end }}
{{- if .agent.uninstallHook }}{{ $wanted = append $wanted "uninstall-hook" }}{{ end }}
{{- $rules := dict "cluster" list "watched" list "own" list }}
{{- range $role := (include "undrift.roles" . | fromYaml).roles }}
{{- $where := $role.metadata.labels.where }}
{{- if has $role.metadata.labels.for $wanted }}
{{- range $rule := $role.rules }}
{{- $verbs := list }}
{{- range $rule.verbs }}
{{- if or (not $.Values.dryRun) (has . (list "get" "list" "watch")) }}{{ $verbs = append $verbs . }}{{ end }}
{{- end }}
{{- if $verbs }}{{ $_ := set $rules $where (append (get $rules $where) (set $rule "verbs" $verbs) | uniq) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- $watched := $rules.watched }}
{{- if eq .agent.component "agent" }}{{ $watched = concat $watched (.Values.rbac.extraRules | default list) }}{{ end }}
{{- $name := printf "undrift:%s" .agent.namespace }}
{{- $account := list (dict "kind" "ServiceAccount" "name" "undrift" "namespace" .agent.namespace) }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "undrift.metadata" (list . "undrift") }}
  {{- with .agent.serviceAccount }}{{ with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}{{ end }}
{{- include "undrift.grant" (list . "" $name (concat $rules.cluster (ternary $watched list (empty .agent.namespaces))) $account) }}
{{- range .agent.namespaces }}
{{- include "undrift.grant" (list $ . $name $watched $account) }}
{{- end }}
{{- include "undrift.grant" (list . .agent.namespace "undrift" $rules.own $account) }}
{{- include "undrift.grant" (list . .agent.namespace "undrift-viewer" (.Files.Get "files/viewer.yaml" | fromYaml).rules .Values.rbac.viewers) }}
{{- end }}
