# The fields of other projects' resources that the chart uses, with their types, as listed in
# KEDA's ScaledObject, authentication and Apache Kafka pages and the Prometheus operator's API
# reference. They become definitions for which the API server refuses any other field.
keda.sh/v1alpha1:
  ScaledObject:
    scaleTargetRef: { name: string }
    minReplicaCount: integer
    maxReplicaCount: integer
    advanced:
      horizontalPodAutoscalerConfig:
        behavior:
          scaleDown:
            stabilizationWindowSeconds: integer
            policies: [{ type: string, value: integer, periodSeconds: integer }]
    triggers:
      - type: kafka
        authenticationRef: { name: string }
        metadata:
          bootstrapServers: string
          consumerGroup: string
          topic: string
          lagThreshold: string
          offsetResetPolicy: earliest | latest
          version: string
          tls: enable | disable
          sasl: none | plaintext | scram_sha256 | scram_sha512 | oauthbearer
  TriggerAuthentication:
    secretTargetRef: [{ parameter: ca | cert | key | password, name: string, key: string }]
    env:
      - parameter: username | oauthTokenEndpointUri | scopes | oauthExtensions
        name: string
        containerName: string

monitoring.coreos.com/v1:
  ServiceMonitor:
    jobLabel: string
    selector: { matchLabels: labels }
    endpoints: [{ port: string, path: string, interval: string }]
  PrometheusRule:
    groups:
      - name: string
        rules: [{ alert: string, expr: string, for: string, labels: labels, annotations: labels }]
