apiVersion: v1
kind: ConfigMap
metadata: {{- include "dimstream.metadata" (dict "root" .) | nindent 2 }}
data:
  dimstream.yaml: {{ required "give your config with --set-file config=dimstream.yaml" .Values.config | toJson }}
