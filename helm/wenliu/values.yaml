# docs/deploy.md explains these. kafka.brokers is the only one that must be set.

kafka:
  # HOST:PORT, or several with commas.
  brokers: ""
  group: wenliu
  topicPrefix: wenliu
  # Renames single topics, by role: text, enriched, dead-letter or a task. Only text may be a list,
  # as in {text: [reviews, chats]}.
  topics: {}
  # The output topics' max.message.bytes.
  maxMessageBytes: 1048588
  tls:
    # null: on with either Secret or with SASL.
    enabled: null
    # An existing Secret with the brokers' authority. Default: the public authorities.
    caSecret: ""
    caKey: ca.crt
    # An existing Secret with a client certificate and its key, as PEM.
    clientSecret: ""
    certKey: tls.crt
    keyKey: tls.key
    # false accepts any certificate from the authority in caSecret.
    checkHostname: true
  sasl:
    # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.
    mechanism: ""
    username: ""
    # An existing Secret.
    passwordSecret: ""
    passwordKey: password
    # For OAUTHBEARER. The username and password are the client's id and secret.
    oauth:
      tokenUrl: ""
      scope: ""
      extensions: {}

# For Avro, Protobuf and JSON Schema. The Secrets are as for Kafka.
schemaRegistry:
  url: ""
  username: ""
  passwordSecret: ""
  passwordKey: password
  caSecret: ""
  caKey: ca.crt
  clientSecret: ""
  certKey: tls.crt
  keyKey: tls.key

# The workers' OpenTelemetry traces. Other OTEL_ variables go into worker.env.
tracing:
  # An OTLP collector, such as http://collector.monitoring:4318.
  endpoint: ""
  protocol: http/protobuf
  # The share that is traced of the messages whose producer has not decided.
  ratio: 0.01

images:
  # The REGISTRY and TAG that `docker compose build` was given. The tag defaults to appVersion.
  registry: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
  worker: wenliu

models:
  # The models to serve, each named TASK_LANGUAGE. They decide the tasks and the output topics.
  # Add aspect_zh for the aspect task.
  names: [question_zh, question_en, sentiment_zh, sentiment_en, typo_zh]
  # They are copied from this image, whose tag defaults to images.tag...
  image: wenliu-models
  tag: ""
  # ...or from a folder of a volume, such as {persistentVolumeClaim: {claimName: models}}...
  volume: {}
  path: ""
  # ...or Triton loads all that an s3://, gs:// or as:// repository holds.
  url: ""

# Higher gives fewer, surer answers. null: the model's own.
thresholds:
  question: null
  sentiment: null
  aspect: null

typos:
  # Also serves typo_verifier_zh, which the repository must hold.
  verify: false
  # null: the model's own.
  threshold: null
  # Terms never to flag.
  allowList: []
  # Forms always to flag, as `wrong: right`.
  corrections: {}

worker:
  replicas: 2
  # One record for each event, with all its results, in place of a record for each task.
  enrich: false
  # msgpack, json or avro. Default: msgpack; with enrich JSON, unless the event is msgpack.
  outputFormat: ""
  # Fields, or paths such as payload.after.body.
  textField: text
  idField: id
  logLevel: info
  # Seconds that a request should take. Under load, batches are sized to it.
  latencyTarget: 0.1
  # Neither pod has a CPU limit: throttling would only add latency.
  resources:
    requests: { cpu: 500m, memory: 384Mi }
    limits: { memory: 1Gi }
  # Each pod that joins or leaves pauses the group, so all are replaced in one step.
  rollingUpdate: { maxSurge: 100%, maxUnavailable: 0 }
  # Needs KEDA.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 12
    # Waiting messages for each worker.
    lag: 5000
  # Any other WENLIU_ option, as Kubernetes environment variables.
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# `wenliu serve`: the HTTP API and its page, on the same Triton.
server:
  enabled: false
  # An existing Secret with the bearer token that callers must send.
  tokenSecret: ""
  tokenKey: token
  # The Service's port.
  port: 8080
  replicas: 2
  logLevel: info
  latencyTarget: 0.1
  # Seconds of work without progress until the pod is restarted.
  stallTimeout: 120
  resources:
    requests: { cpu: 500m, memory: 384Mi }
    limits: { memory: 1Gi }
  rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 12
    metrics:
      - type: Resource
        resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

triton:
  image: nvcr.io/nvidia/tritonserver:26.08-py3
  replicas: 2
  # Gives each pod one nvidia.com/gpu.
  gpu: false
  resources:
    requests: { cpu: "1", memory: 2Gi }
    limits: { memory: 4Gi }
  rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 12
    metrics:
      - type: Resource
        resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
  extraArgs: []
  # An object store's credentials go here, or come with the service account.
  env: []
  serviceAccountName: ""
  runtimeClassName: ""
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# The images' own user. Set each to null where the platform assigns them, as OpenShift does.
user: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }

networkPolicy:
  enabled: true
  # Who may reach the HTTP server: by default, the pods of this namespace.
  callers:
    - podSelector: {}
  # Who may read the metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

# A job that creates missing topics before each install and upgrade.
createTopics:
  enabled: false
  partitions: 12
  # null: 3, or each broker if there are fewer.
  replicationFactor: null

monitoring:
  # For the operator's selectors, such as {release: kube-prometheus-stack}.
  labels: {}
  # These two need the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
  alerts:
    enabled: false
    lag: 100000
    deadLetterShare: 0.01
    # How far an hour's answers may be from those on validation, once there are so many texts.
    drift:
      labelShare: 0.2
      confidence: 0.1
      texts: 500
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }

# A job that runs `wenliu loadtest` on the release's topics, at each install or upgrade while on.
loadTest:
  enabled: false
  # Messages a second, and seconds.
  rate: 500
  duration: 60
  # Fail above this many milliseconds. null: only a lost message fails.
  maxP99: null
