{{- with .Values.createTopics }}
{{- if .enabled }}
{{- $arguments := list "create-topics" (printf "--partitions=%d" (int .partitions)) }}
{{- with .replicationFactor }}{{ $arguments = append $arguments (print "--replication-factor=" .) }}{{ end }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "wenliu.metadata" (list $ "topics") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "wenliu.labels" (list $ "topics") | nindent 8 }}
    spec:
      {{- include "wenliu.command" (list $ $arguments) | nindent 6 }}
{{- end }}
{{- end }}
