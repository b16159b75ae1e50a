{{/* Not empty if TLS is on. */}}
{{- define "wenliu.kafkaTls" -}}
{{- with .Values.kafka -}}
{{- if kindIs "bool" .tls.enabled | ternary .tls.enabled (or .tls.caSecret .tls.clientSecret .sasl.mechanism) }}on{{ end -}}
{{- end -}}
{{- end }}

{{/* Each key that is read from a Secret, under KEDA's name for it. */}}
{{- define "wenliu.kafkaSecrets" -}}
{{- with .Values.kafka -}}
{{- if .tls.caSecret }}
- { parameter: ca, option: KAFKA_CA_FILE, name: {{ quote .tls.caSecret }}, key: {{ quote .tls.caKey }} }
{{- end }}
{{- if .tls.clientSecret }}
- { parameter: cert, option: KAFKA_CERT_FILE, name: {{ quote .tls.clientSecret }}, key: {{ quote .tls.certKey }} }
- { parameter: key, option: KAFKA_KEY_FILE, name: {{ quote .tls.clientSecret }}, key: {{ quote .tls.keyKey }} }
{{- end }}
{{- if .sasl.mechanism }}
- { parameter: password, option: SASL_PASSWORD_FILE, name: {{ quote .sasl.passwordSecret }}, key: {{ quote .sasl.passwordKey }} }
{{- end }}
{{- end -}}
{{- end }}

{{- define "wenliu.kafkaEnv" -}}
{{- with .Values.kafka -}}
- { name: WENLIU_BROKERS, value: {{ required "Set kafka.brokers to HOST:PORT." .brokers | quote }} }
- { name: WENLIU_GROUP, value: {{ quote .group }} }
- { name: WENLIU_TOPIC_PREFIX, value: {{ quote .topicPrefix }} }
{{- $renamed := list }}
{{- range $role, $topic := .topics }}{{ $renamed = append $renamed (print $role "=" $topic) }}{{ end }}
{{- with $renamed }}
- { name: WENLIU_TOPIC, value: {{ join "," . | quote }} }
{{- end }}
- { name: WENLIU_MAX_MESSAGE_BYTES, value: {{ int .maxMessageBytes | quote }} }
- { name: WENLIU_KAFKA_TLS, value: {{ include "wenliu.kafkaTls" $ | empty | not | quote }} }
{{- if or .sasl.mechanism .sasl.username .sasl.passwordSecret }}
{{- if not (and .sasl.mechanism .sasl.username .sasl.passwordSecret) }}
{{- fail "kafka.sasl needs a mechanism, a username and a passwordSecret." }}
{{- end }}
- { name: WENLIU_SASL_MECHANISM, value: {{ quote .sasl.mechanism }} }
- { name: WENLIU_SASL_USERNAME, value: {{ quote .sasl.username }} }
{{- end }}
{{- end }}
{{- range include "wenliu.kafkaSecrets" . | fromYamlArray }}
- { name: WENLIU_{{ .option }}, value: /etc/wenliu/kafka/{{ .parameter }} }
{{- end }}
{{- end }}

{{/* What any container of the worker's image needs. */}}
{{- define "wenliu.clientMounts" -}}
- { name: tmp, mountPath: /tmp }
{{- if include "wenliu.kafkaSecrets" . }}
- { name: kafka, mountPath: /etc/wenliu/kafka, readOnly: true }
{{- end }}
{{- end }}

{{- define "wenliu.clientVolumes" -}}
- { name: tmp, emptyDir: { sizeLimit: 16Mi } }
{{- with include "wenliu.kafkaSecrets" . | fromYamlArray }}
- name: kafka
  projected:
    defaultMode: 0440
    sources:
      {{- range . }}
      - secret: { name: {{ quote .name }}, items: [{ key: {{ quote .key }}, path: {{ .parameter }} }] }
      {{- end }}
{{- end }}
{{- end }}
