{{- if .Values.prometheusRule.enabled }}
{{- /* The operator names a ServiceMonitor's job after the service. */}}
{{- $scope := printf "job=%q, namespace=%q" (include "dimstream.name" .) .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "dimstream.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job="dimstream"` $scope | fromYaml | toYaml | nindent 2 }}
{{- end }}
