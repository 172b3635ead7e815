image:
  # No image is published: build deploy/Dockerfile, and push it to a registry of yours.
  repository: hearth
  tag: "" # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with the four files that `hearth secrets` makes. Without one, the chart makes its own and keeps it on upgrade.
existingSecret: ""
# Host names that clients dial, besides localhost and the Service's, for the certificate that the chart makes.
tlsNames: []

# A ReadWriteMany claim, mounted as /data in every pod. Local files and managed tables need it.
dataClaim: ""
# Where SQL may read and write files.
fileRoots: [/data, "s3://"]
# Settings that every session starts with, such as spark.sql.shuffle.partitions. They are kept in a Secret.
settings: {}

logFormat: json
serviceAccountName: ""
serviceType: ClusterIP

master:
  storage:
    size: 1Gi
    className: ""
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}
  # More variables, such as HEARTH_SESSION_TIMEOUT: any flag of the daemon is one.
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  # How long a worker that is told to stop may take to hand its cached rows to the others.
  drainSeconds: 300
  # A worker takes its threads and its memory budget from these limits.
  resources:
    requests: {cpu: 2, memory: 4Gi}
    limits: {cpu: 2, memory: 4Gi}
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
