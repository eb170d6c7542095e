{{- range $dimension := .Values.sinks.dimensions }}
{{- /* A dimension's name may be too long for Kubernetes, or have characters that it refuses. */}}
{{- $id := regexReplaceAll "[^a-z0-9]+" (lower $dimension) "-" | trunc 40 | trimAll "-" }}
{{- $id = eq $id $dimension | ternary $id (printf "%s-%s" $id (sha256sum $dimension | trunc 6) | trimPrefix "-") }}
{{- $selector := merge (dict "app.kubernetes.io/component" (print "sink-" $id)) (include "dimstream.selector" $ | fromYaml) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "dimstream.metadata" (dict "root" $ "suffix" (print "-sink-" $id)) | nindent 2 }}
spec:
  replicas: 1
  # A table has one writer.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- $args := list "sink" (print "--dimension=" $dimension) }}
    {{- include "dimstream.pod" (dict "root" $ "selector" $selector "args" $args "resources" $.Values.sinks.resources) | nindent 4 }}
{{- end }}
