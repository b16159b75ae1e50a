{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "wenliu.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # Every Service. The alerts and the dashboard expect `job` to be the release's name.
  jobLabel: app.kubernetes.io/instance
  selector:
    matchLabels:
      app.kubernetes.io/name: wenliu
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
  endpoints:
    - { port: metrics, path: /metrics, interval: {{ .serviceMonitor.interval }} }
{{- end }}
{{- end }}
