{{- include "undrift.eachAgent" (list . "undrift.uninstallHook") }}

{{- define "undrift.uninstallHook" }}
{{- if and .agent.uninstallHook (not .Values.dryRun) }}
{{- $pod := include "undrift.pod" . | fromYaml }}
{{- $container := first $pod.containers }}
{{- $_ := set $container "args" (append $container.args "--end-pauses") }}
{{- $_ := set $pod "restartPolicy" "Never" }}
{{- $noSidecars := .Files.Get "files/no-sidecars.yaml" | fromYaml }}
---
apiVersion: batch/v1
kind: Job
{{ include "undrift.metadata" (list . "undrift-uninstall") }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    metadata:
      # Without the agent's name, so that no client takes this pod for the agent.
      labels: {{- merge (dict "app.kubernetes.io/name" "undrift-uninstall") $noSidecars.labels (.Values.podLabels | default dict) (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge $noSidecars.annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec: {{- toYaml $pod | nindent 6 }}
{{- end }}
{{- end }}
