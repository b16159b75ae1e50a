{{/* Short enough for the longest suffix. */}}
{{- define "wenliu.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-wenliu") (contains "wenliu" .Release.Name) -}}
{{- $name | trunc 46 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT), as do the next two. */}}
{{- define "wenliu.selector" -}}
app.kubernetes.io/name: wenliu
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "wenliu.labels" -}}
{{ include "wenliu.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Ends inside `labels`, so that more can follow. */}}
{{- define "wenliu.metadata" -}}
name: {{ include "wenliu.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "wenliu.labels" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ NAME TAG). */}}
{{- define "wenliu.image" -}}
{{- $ := first . -}}
{{- $name := list $.Values.images.registry (index . 1) | compact | join "/" -}}
{{- $tag := coalesce (last .) $.Values.images.tag $.Chart.AppVersion -}}
{{- /* Helm reads a tag such as 20270102 as a float, which would print with an exponent. */ -}}
image: {{ print $name ":" (kindIs "string" $tag | ternary $tag (int64 $tag)) | quote }}
imagePullPolicy: {{ $.Values.images.pullPolicy }}
{{- end }}

{{/* This and the next are lists, with commas. */}}
{{- define "wenliu.models" -}}
{{- concat .Values.models.names (ternary (list "typo_verifier_zh") list .Values.typos.verify) | uniq | join "," -}}
{{- end }}

{{- define "wenliu.tasks" -}}
{{- $tasks := list -}}
{{- range without .Values.models.names "typo_verifier_zh" -}}
{{- $tasks = append $tasks (regexReplaceAll "_(zh|en)$" . "") -}}
{{- end -}}
{{- $tasks | uniq | join "," -}}
{{- end }}

{{/*
A worker refuses a replica that lacks a model which it has seen on another. So each set of models
has a Service of its own, and while the set changes, new workers meet only new replicas.
*/}}
{{- define "wenliu.modelSet" -}}
{{- include "wenliu.models" . | splitList "," | sortAlpha | join "," | sha256sum | trunc 8 -}}
{{- end }}

{{- define "wenliu.tritonService" -}}
{{ include "wenliu.name" . }}-triton-{{ include "wenliu.modelSet" . }}
{{- end }}
