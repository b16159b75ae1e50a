{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "wenliu.metadata" (list . "triton") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "wenliu.selector" (list . "triton") | nindent 6 }}
  # Triton calls nobody, unless its models are in an object store.
  policyTypes: [Ingress{{ if not .Values.models.url }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: grpc }]
      from:
        - podSelector:
            matchLabels:
              {{- include "wenliu.selector" (list . "worker") | nindent 14 }}
        {{- if (.Values.server).enabled }}
        - podSelector:
            matchLabels:
              {{- include "wenliu.selector" (list . "server") | nindent 14 }}
        {{- end }}
    {{- /* A rule with an empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{ port: metrics }]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
