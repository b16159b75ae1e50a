{{- if .Values.networkPolicy.enabled }}
{{- include "wenliu.httpPolicy" (list . "worker" .Values.networkPolicy.scrapers) }}
{{- end }}
