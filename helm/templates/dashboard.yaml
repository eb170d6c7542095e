{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "dimstream.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels) | nindent 2 }}
data: {{- (.Files.Glob "files/dashboard.json").AsConfig | replace "dashboard.json:" "dimstream.json:" | nindent 2 }}
{{- end }}
