{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "wenliu.metadata" (list . "worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "wenliu.selector" (list . "worker") | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - ports: [{ port: http }]
      from: {{ toJson . }}
  {{- end }}
{{- end }}
