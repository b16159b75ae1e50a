{{- $name := include "wenliu.name" . }}
{{- $kafka := .Values.kafka }}
{{- with .Values.worker.autoscaling }}
{{- if .enabled }}
{{- if eq (toString $kafka.tls.checkHostname) "false" }}
{{- fail "worker.autoscaling needs kafka.tls.checkHostname: KEDA checks all of a certificate or nothing." }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "wenliu.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $name }}-worker }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Lag is near zero whenever there are enough workers, so it cannot say how many are spare.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
  triggers:
    {{- $lag := .lag }}
    {{- range include "wenliu.inputTopics" $ | splitList "," }}
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $kafka.brokers }}
        consumerGroup: {{ quote $kafka.group }}
        topic: {{ quote . }}
        lagThreshold: {{ int $lag | quote }}
        offsetResetPolicy: earliest
        # The oldest protocol that Kafka 4 accepts; KEDA's default is older.
        version: 2.1.0
        tls: {{ include "wenliu.kafkaTls" $ | empty | ternary "disable" "enable" }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer") $kafka.sasl.mechanism | default "none" }}
      {{- if include "wenliu.kafkaSecrets" $ }}
      authenticationRef: { name: {{ $name }}-kafka }
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
