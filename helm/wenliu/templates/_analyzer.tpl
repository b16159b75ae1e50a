{{/* What the worker and the HTTP server have in common. Takes (list $ COMPONENT), as does the next. */}}
{{- define "wenliu.analyzerMetadata" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) -}}
labels: {{ merge (include "wenliu.labels" . | fromYaml) $values.podLabels | toJson }}
annotations: {{ merge (dict "checksum/typos" (toJson $.Values.typos | sha256sum)) $values.podAnnotations | toJson }}
{{- end }}

{{- define "wenliu.analyzerEnv" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) -}}
- { name: WENLIU_TRITON, value: "{{ include "wenliu.tritonService" $ }}:8001" }
- { name: WENLIU_TASK, value: {{ include "wenliu.tasks" $ | quote }} }
- { name: WENLIU_LOG_LEVEL, value: {{ quote $values.logLevel }} }
- { name: WENLIU_LATENCY_TARGET, value: {{ quote $values.latencyTarget }} }
- { name: WENLIU_VERIFY_TYPOS, value: {{ quote $.Values.typos.verify }} }
{{- range $task, $threshold := set (deepCopy (default dict $.Values.thresholds)) "typo" $.Values.typos.threshold }}
{{- if not (kindIs "invalid" $threshold) }}
- { name: WENLIU_{{ upper $task }}_THRESHOLD, value: {{ quote $threshold }} }
{{- end }}
{{- end }}
{{- if include "wenliu.typoMount" $ }}
- { name: WENLIU_ALLOW_LIST, value: /etc/wenliu/typos/allow-list.txt }
- { name: WENLIU_CORRECTIONS, value: /etc/wenliu/typos/corrections.tsv }
{{- end }}
{{- range $values.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "wenliu.analyzerProbes" -}}
# Not /readyz: a restart does not help a pod that waits for Kafka or Triton.
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 60
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}

{{- define "wenliu.typoMount" -}}
{{- if or .Values.typos.allowList .Values.typos.corrections -}}
- { name: typos, mountPath: /etc/wenliu/typos, readOnly: true }
{{- end }}
{{- end }}

{{- define "wenliu.typoVolume" -}}
{{- if include "wenliu.typoMount" . -}}
- { name: typos, configMap: { name: {{ include "wenliu.name" . }}-typos } }
{{- end }}
{{- end }}
