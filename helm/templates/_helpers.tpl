{{/* Short enough for the suffixes that Kubernetes adds to a StatefulSet's name. */}}
{{- define "dimstream.name" -}}
{{- contains "dimstream" .Release.Name | ternary .Release.Name (printf "%s-dimstream" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "dimstream.selector" -}}
app.kubernetes.io/name: dimstream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dimstream.serviceSelector" -}}
{{ include "dimstream.selector" . }}
app.kubernetes.io/component: service
{{- end }}

{{- define "dimstream.labels" -}}
{{ include "dimstream.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name, namespace and labels of an object. Takes the root, and optionally a `suffix` and further `labels`. */}}
{{- define "dimstream.metadata" -}}
name: {{ include "dimstream.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge (dict) (include "dimstream.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* `state.memory`, from the memory limit in `resources`. */}}
{{- define "dimstream.stateMemory" -}}
{{- $limit := .resources.limits.memory -}}
{{- $mebibytes := mul (regexFind "^[0-9]+" $limit) (hasSuffix "Gi" $limit | ternary 1024 1) -}}
{{ div (mul $mebibytes .root.Values.stateMemoryPercent) 100 }}MiB
{{- end }}
