{{- with .Values.monitoring }}
{{- if .alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "wenliu.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $.Files.Get "files/alerts.yaml"
    | replace "RELEASE" (printf "namespace=%q, job=%q" $.Release.Namespace $.Release.Name)
    | replace "MAX_LAG" (toString (int .alerts.lag))
    | replace "MAX_SHARE" (toString .alerts.deadLetterShare)
    | replace "MAX_LABEL_GAP" (toString .alerts.drift.labelShare)
    | replace "MAX_CONFIDENCE_GAP" (toString .alerts.drift.confidence)
    | replace "MIN_TEXTS" (toString (int .alerts.drift.texts))
    | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
