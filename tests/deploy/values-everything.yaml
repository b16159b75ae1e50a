# Every optional part of the chart, switched on.
kafka:
  brokers: kafka-0.kafka:9093,kafka-1.kafka:9093
  group: support
  topicPrefix: support
  topics: { text: reviews, typo: proofreading }
  maxMessageBytes: 2000000
  tls: { caSecret: kafka-ca, clientSecret: kafka-client }
  sasl: { mechanism: SCRAM-SHA-512, username: wenliu, passwordSecret: kafka-user }
images: { registry: registry.example.com/nlp, tag: "2", pullSecrets: [registry] }
models:
  volume: { persistentVolumeClaim: { claimName: models, readOnly: true } }
  path: january
typos:
  verify: true
  threshold: 0
  allowList: [蚂蚁花呗, '"}{{ .Values }}: #']
  corrections: { 优惠卷: 优惠券, 花贝: 花呗 }
worker:
  autoscaling: { enabled: true }
  outputFormat: json
  env: [{ name: WENLIU_SESSION_TIMEOUT, value: "20" }]
  podLabels: { team: support }
  podAnnotations: { example.com/owner: support }
  nodeSelector: { kubernetes.io/arch: amd64 }
server: { enabled: true, tokenSecret: wenliu-token, autoscaling: { enabled: true } }
triton:
  autoscaling: { enabled: true }
  extraArgs: [--log-verbose=1]
  serviceAccountName: models
  runtimeClassName: nvidia
  priorityClassName: high
createTopics: { enabled: true, replicationFactor: 3 }
monitoring:
  labels: { release: prometheus }
  serviceMonitor: { enabled: true }
  alerts: { enabled: true }
  dashboard: { enabled: true }
loadTest: { enabled: true, maxP99: 250 }
