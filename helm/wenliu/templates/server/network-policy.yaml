{{- if and (.Values.server).enabled .Values.networkPolicy.enabled }}
{{- include "wenliu.httpPolicy" (list . "server" (concat .Values.networkPolicy.callers .Values.networkPolicy.scrapers)) }}
{{- end }}
