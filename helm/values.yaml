# helm install dimstream ./helm --set image.repository=REGISTRY/dimstream --set-file config=dimstream.yaml

# The text of your dimstream.yaml. It is text because Helm would sort the keys of a map, and so reorder your columns.
# The chart overrides its `workers`, `kafka.instance`, `state.dir`, `state.memory` and `http.listen`.
config: ""

image:
  # Built from the project's Dockerfile.
  repository: dimstream
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of existing secrets.
  pullSecrets: []

replicas: 1
# Worker threads in each pod. More than there are partitions, over all pods, stay idle.
workers: 2

resources:
  requests: {cpu: "1", memory: 2Gi}
  # The memory limit is required, in Mi or Gi.
  limits: {memory: 2Gi}
# The share of the memory limit that becomes `state.memory`.
stateMemoryPercent: 50

# The state is a copy of what Kafka holds. Without a volume, every new pod restores all of it.
persistence:
  enabled: true
  size: 20Gi
  # Default: the cluster's.
  storageClass: ""

# Variables for `${VAR}` in the config, in Kubernetes' own form:
#   env: [{name: KAFKA_PASSWORD, valueFrom: {secretKeyRef: {name: kafka-user, key: password}}}]
#   envFrom: [{secretRef: {name: warehouse}}]
env: []
envFrom: []
# Existing secrets to mount read-only, such as certificates:
#   secretMounts: [{secretName: kafka-tls, mountPath: /etc/kafka-tls}]
secretMounts: []

http:
  port: 9464
  # An existing secret with the token that unlocks members and dead letters on the status page. Without a token they
  # are not served.
  tokenSecret: {name: "", key: token}

log:
  format: json
  level: info

sinks:
  # One `dimstream sink` runs for each of these dimensions, which need a `sink` in the config.
  dimensions: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# An existing service account. dimstream never calls the Kubernetes API.
serviceAccountName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Time to commit and to write the caches to disk. A pod that is killed sooner loses nothing, but starts more slowly.
terminationGracePeriodSeconds: 60
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
