{{- $selector := include "dimstream.serviceSelector" . | fromYaml -}}
{{- $persistence := .Values.persistence -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "dimstream.metadata" (dict "root" .) | nindent 2 }}
spec:
  serviceName: {{ include "dimstream.name" . }}
  replicas: {{ .Values.replicas }}
  # Pods that start together share the restoring, where the first alone would restore everything.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- $pod := dict "root" . "selector" $selector "args" (list "run") "resources" .Values.resources }}
    {{- include "dimstream.pod" (merge $pod (dict "hasClaim" $persistence.enabled)) | nindent 4 }}
  {{- if $persistence.enabled }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $persistence.size }}}}
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
