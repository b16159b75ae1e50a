{{- if .Values.monitoring.dashboard.enabled }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $release := printf "namespace=%q, job=%q" .Release.Namespace .Release.Name }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | replace "RELEASE" $release | fromYamlArray }}
{{- $panels = append $panels (dict
  "id" (add1 $index)
  "type" "timeseries"
  "title" $panel.title
  "datasource" $source
  "gridPos" (dict "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)) "w" 8 "h" 8)
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)
  "targets" (list (dict "refId" "A" "expr" $panel.query "legendFormat" $panel.legend))) }}
{{- end }}
{{- $title := print .Release.Namespace "/" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wenliu.metadata" (list . "dashboard") | nindent 2 }}
    {{- with .Values.monitoring.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{ .Release.Namespace }}-{{ include "wenliu.name" . }}.json: |
    {{- dict
      "uid" (print "wenliu-" (sha256sum $title | trunc 8))
      "title" (print "wenliu: " $title)
      "schemaVersion" 39
      "refresh" "30s"
      "time" (dict "from" "now-3h" "to" "now")
      "templating" (dict "list" (list (dict "name" "source" "type" "datasource" "query" "prometheus")))
      "panels" $panels
      | toPrettyJson | nindent 4 }}
{{- end }}
