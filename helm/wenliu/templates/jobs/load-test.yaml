{{- with .Values.loadTest }}
{{- if .enabled }}
{{- $arguments := list "loadtest" (print "--rate=" .rate) (print "--duration=" .duration) }}
{{- with .maxP99 }}{{ $arguments = append $arguments (print "--max-p99=" .) }}{{ end }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "wenliu.metadata" (list $ "load-test") | nindent 2 }}
  annotations:
    # With --wait, Helm starts it once the pods are ready. It is kept for its log.
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "wenliu.labels" (list $ "load-test") | nindent 8 }}
    spec:
      {{- include "wenliu.command" (list $ $arguments) | nindent 6 }}
{{- end }}
{{- end }}
