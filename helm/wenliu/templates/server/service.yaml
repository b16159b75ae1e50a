{{- if (.Values.server).enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "wenliu.metadata" (list . "server") | nindent 2 }}
spec:
  selector:
    {{- include "wenliu.selector" (list . "server") | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.server.port }}, targetPort: http }
    # The ServiceMonitor looks for this name.
    - { name: metrics, port: 6066, targetPort: http }
{{- end }}
