# Headless, since each pod, the sinks' too, has metrics of its own.
apiVersion: v1
kind: Service
metadata: {{- include "dimstream.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is restoring is worth watching too.
  publishNotReadyAddresses: true
  selector: {{- include "dimstream.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.http.port }}, targetPort: http}
