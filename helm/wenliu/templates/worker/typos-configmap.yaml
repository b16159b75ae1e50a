{{- if or .Values.typos.allowList .Values.typos.corrections }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wenliu.metadata" (list . "typos") | nindent 2 }}
data:
  allow-list.txt: {{ join "\n" .Values.typos.allowList | toJson }}
  {{- $lines := list }}
  {{- range $wrong, $right := .Values.typos.corrections }}
  {{- $lines = append $lines (printf "%s\t%s" $wrong $right) }}
  {{- end }}
  corrections.tsv: {{ join "\n" $lines | toJson }}
{{- end }}
