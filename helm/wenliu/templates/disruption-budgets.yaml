{{- range list "worker" "triton" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "wenliu.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  # Workers are unready while Kafka is away, which must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "wenliu.selector" (list $ .) | nindent 6 }}
{{- end }}
