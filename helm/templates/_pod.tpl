{{/* The pod of the service or of a sink. Takes the root, `selector`, `args`, `resources` and whether it `hasClaim`. */}}
{{- define "dimstream.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels: {{- merge (dict) .selector $values.podLabels | toYaml | nindent 4 }}
  {{- /* A new checksum restarts the pods. */}}
  annotations: {{- merge (dict "checksum/config" (sha256sum $values.config)) $values.podAnnotations | toYaml | nindent 4 }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $field := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- with get $values $field }}
  {{ $field }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: dimstream
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ toJson .args }}
      env:
        - {name: DIMSTREAM_CONFIG, value: /etc/dimstream/dimstream.yaml}
        - {name: DIMSTREAM_INSTANCE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: DIMSTREAM_WORKERS, value: {{ quote $values.workers }}}
        - {name: DIMSTREAM_STATE_DIR, value: /var/lib/dimstream}
        - {name: DIMSTREAM_STATE_MEMORY, value: {{ include "dimstream.stateMemory" . }}}
        - {name: DIMSTREAM_HTTP_LISTEN, value: "0.0.0.0:{{ $values.http.port }}"}
        - {name: DIMSTREAM_LOG_FORMAT, value: {{ $values.log.format }}}
        - {name: DIMSTREAM_LOG_LEVEL, value: {{ $values.log.level }}}
        {{- if $values.http.tokenSecret.name }}
        - {name: DIMSTREAM_HTTP_TOKEN, valueFrom: {secretKeyRef: {{ toJson $values.http.tokenSecret }}}}
        {{- end }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ $values.http.port }}}
      {{- /* It fails only when a worker is stuck, never because of a restore or an outage. */}}
      livenessProbe:
        httpGet: {path: /livez, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      {{- /* The port opens once the state folder has. */}}
      startupProbe:
        httpGet: {path: /livez, port: http}
        periodSeconds: 2
        failureThreshold: 150
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{- toYaml .resources | nindent 8 }}
      securityContext: {{- toYaml $values.securityContext | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: config, mountPath: /etc/dimstream, readOnly: true}
        - {name: state, mountPath: /var/lib/dimstream}
        - {name: tmp, mountPath: /tmp}
        {{- range $index, $secret := $values.secretMounts }}
        - {name: secret-{{ $index }}, mountPath: {{ quote $secret.mountPath }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ include "dimstream.name" .root }}}}
    - {name: tmp, emptyDir: {}}
    {{- if not .hasClaim }}
    - {name: state, emptyDir: {}}
    {{- end }}
    {{- range $index, $secret := $values.secretMounts }}
    - {name: secret-{{ $index }}, secret: {secretName: {{ quote $secret.secretName }}, defaultMode: 0440}}
    {{- end }}
{{- end }}
