{{- if .Values.triton.autoscaling.enabled }}
{{- include "wenliu.autoscaler" (list . "triton") }}
{{- end }}
