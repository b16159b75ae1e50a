{{- with .Values.typos.allowList }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wenliu.metadata" (list $ "typos") | nindent 2 }}
data:
  allow-list.txt: {{ join "\n" . | toJson }}
{{- end }}
