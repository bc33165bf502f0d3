{{/* What all containers share. */}}
{{- define "undrift.container" -}}
{{- $image := .Values.image }}
{{- if (include "undrift.bundle" . | fromYaml).files -}}
image: {{ .Values.nodeImage | quote }}
{{- else -}}
image: {{ print ($image.repository | default "undrift") ":" ($image.tag | default .Chart.AppVersion) (and $image.digest "@") $image.digest | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/* OpenShift admits no pod with a user or a group outside its namespace's range. One that the user chose is kept. */}}
{{- define "undrift.podSecurityContext" -}}
{{- $isOpenShift := .Values.openShift | default false | toString }}
{{- if eq $isOpenShift "auto" }}{{ $isOpenShift = .Capabilities.APIVersions.Has "security.openshift.io/v1" | toString }}{{ end }}
{{- $context := dict }}
{{- range $key, $value := .Values.podSecurityContext }}
{{- if not (and (eq $isOpenShift "true") (eq (toString $value) "65532")) }}{{ $_ := set $context $key $value }}{{ end }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{/* The spec of a pod that runs the agent, as YAML. The Deployment and the uninstall hook add to it. */}}
{{- define "undrift.pod" -}}
{{- $bundle := (include "undrift.bundle" . | fromYaml).files -}}
serviceAccountName: undrift
enableServiceLinks: false
securityContext: {{- include "undrift.podSecurityContext" . | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if $bundle }}
initContainers:
  - name: unpack
    {{- include "undrift.container" . | nindent 4 }}
    command: [node, -e, {{ .Files.Get "files/unpack.js" | toJson }}]
    args:
      - {{ .agent.namespace | quote }}
      - /bundle
      - /app
      {{- range $bundle }}
      - {{ .name }}={{ .digest }}
      {{- end }}
    volumeMounts:
      - { name: bundle, mountPath: /bundle, readOnly: true }
      - { name: app, mountPath: /app }
{{- end }}
containers:
  - name: undrift
    {{- include "undrift.container" . | nindent 4 }}
    {{- /* By itself, Node would cap its heap at half of the container's limit. */}}
    command: [node, "--max-old-space-size=$(MEMORY_LIMIT_MIB)", /app/agent.js]
    args:
      - --features={{ join "," .agent.features }}
      {{- with .agent.namespaces }}
      - --namespaces={{ join "," . }}
      {{- end }}
      {{- if and .Values.profiles (has "rollout" .agent.features) }}
      - --rollout-operators={{ join "," .Values.profiles }}
      {{- end }}
      {{- if .Values.dryRun }}
      - --dry-run
      {{- end }}
      {{- if .Values.ha.enabled }}
      - --enable-ha
      {{- end }}
      {{- range .agent.args }}
      - {{ toJson . }}
      {{- end }}
    env:
      - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
      - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
      - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
      - { name: MEMORY_LIMIT_MIB, valueFrom: { resourceFieldRef: { resource: limits.memory, divisor: 1Mi } } }
      {{- range .agent.env }}
      - {{ toJson . }}
      {{- end }}
    {{- with .agent.envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    {{- if or $bundle .Values.files .agent.extraVolumes .agent.extraVolumeMounts }}
    volumeMounts:
      {{- if $bundle }}
      - { name: app, mountPath: /app, readOnly: true }
      {{- end }}
      {{- if .Values.files }}
      - { name: files, mountPath: /etc/undrift, readOnly: true }
      {{- end }}
      {{- range .agent.extraVolumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  {{- if $bundle }}
  - { name: app, emptyDir: { sizeLimit: 32Mi } }
  - name: bundle
    projected:
      sources:
        {{- range $bundle }}{{ range .parts }}
        - configMap: { name: {{ .configMap }} }
        {{- end }}{{ end }}
  {{- end }}
  {{- if .Values.files }}
  - { name: files, configMap: { name: {{ include "undrift.filesName" . }} } }
  {{- end }}
  {{- range .agent.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The ConfigMap of `files` is named by its content, so that an edit restarts the pod. */}}
{{- define "undrift.filesName" -}}
{{- $text := "" }}
{{- range $name, $content := .Values.files }}{{ $text = printf "%s%s\n%s\n" $text $name $content }}{{ end -}}
undrift-files-{{ sha256sum $text | trunc 12 }}
{{- end }}
