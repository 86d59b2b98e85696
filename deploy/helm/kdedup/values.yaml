# One release is one group, or one for each of config.jobs. docs/deploying.md explains the choices.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Members beyond the group's lane count are spares. With several, each lane gets one standby unless config.standbys says otherwise.
replicas: 2

# The file that --config reads. brokers, input, output and id are required, here or in each of jobs.
config: {}
#  brokers: [kafka:9092]
#  input: orders
#  output: orders-unique
#  id: json:id
#  window: 24h

# Secrets that exist already. Each is mounted at /etc/kdedup-secrets/NAME, where a renewal needs no restart.
secretMounts: []
#  - kafka-user     # then, in config: sasl-password-file: /etc/kdedup-secrets/kafka-user/password

# As in a container's spec.
env: []
#  - name: KDEDUP_SASL_PASSWORD
#    valueFrom: {secretKeyRef: {name: kafka-user, key: password}}

# `kdedup scan` estimates the memory and the disk for your topic; one standby doubles the state. --memory follows the limit.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

persistence:
  # Without it, a new pod replays its lanes from Kafka.
  enabled: true
  size: 10Gi
  storageClass: ""

# Time to deliver what is planned and save the state. A member that is cut short loses nothing, and replays more.
terminationGracePeriodSeconds: 60

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

metrics:
  port: 9090
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    labels: {}

serviceAccount:
  create: true
  name: ""
  # For MSK IAM: eks.amazonaws.com/role-arn
  annotations: {}

# OpenShift picks its own ids: set runAsUser, runAsGroup and fsGroup to null there.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# By default, members prefer different nodes.
affinity: {}
