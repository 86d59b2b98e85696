{{/* A StatefulSet's name must leave room for a hash within a label's 63 characters. */}}
{{- define "kdedup.name" -}}
{{ ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "kdedup.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kdedup.metadata" -}}
name: {{ include "kdedup.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kdedup.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "kdedup.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "kdedup.name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* A single group is always named, so that status and explain work in a pod with no flags. */}}
{{- define "kdedup.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $names := concat (keys $config) (keys ($config.run | default dict)) }}
{{- range $job := $config.jobs | default (list dict) }}
  {{- $names = concat $names (keys $job) }}
  {{- range list "brokers" "input" "output" "id" }}
    {{- $_ := required (printf "config.%s is required" .) (get $job . | default (get $config .)) }}
  {{- end }}
{{- end }}
{{- range $names }}
  {{- if regexMatch "(password|token|secret)$" . }}
    {{- fail (printf "config.%s would put a secret in a ConfigMap: use secretMounts or env" .) }}
  {{- else if has . (list "state-dir" "metrics-addr" "until-end") }}
    {{- fail (printf "remove config.%s: the chart decides it" .) }}
  {{- end }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not (hasKey $config "standbys")) }}
  {{- $_ := set $config "standbys" 1 }}
{{- end }}
{{- if not (or $config.jobs $config.group) }}
  {{- $_ := set $config "group" (printf "kdedup-%v-%v" $config.input $config.output) }}
{{- end }}
{{- toYaml $config }}
{{- end }}
