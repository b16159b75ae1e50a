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

{{/* Those, and the schema registry's. */}}
{{- define "wenliu.clientSecrets" -}}
{{- include "wenliu.kafkaSecrets" . -}}
{{- with .Values.schemaRegistry -}}
{{- if .passwordSecret }}
- { parameter: registry-password, option: SCHEMA_REGISTRY_PASSWORD_FILE, name: {{ quote .passwordSecret }}, key: {{ quote .passwordKey }} }
{{- end }}
{{- if .caSecret }}
- { parameter: registry-ca, option: SCHEMA_REGISTRY_CA_FILE, name: {{ quote .caSecret }}, key: {{ quote .caKey }} }
{{- end }}
{{- if .clientSecret }}
- { parameter: registry-cert, option: SCHEMA_REGISTRY_CERT_FILE, name: {{ quote .clientSecret }}, key: {{ quote .certKey }} }
- { parameter: registry-key, option: SCHEMA_REGISTRY_KEY_FILE, name: {{ quote .clientSecret }}, key: {{ quote .keyKey }} }
{{- end }}
{{- end -}}
{{- end }}

{{/* A list, with commas. */}}
{{- define "wenliu.inputTopics" -}}
{{- with .Values.kafka -}}
{{- .topics.text | default (print (trimSuffix "." .topicPrefix) ".text") | join "," -}}
{{- end -}}
{{- end }}

{{- define "wenliu.kafkaEnv" -}}
{{- with .Values.kafka -}}
- { name: WENLIU_BROKERS, value: {{ required "Set kafka.brokers to HOST:PORT." .brokers | quote }} }
- { name: WENLIU_GROUP, value: {{ quote .group }} }
- { name: WENLIU_TOPIC_PREFIX, value: {{ quote .topicPrefix }} }
{{- $renamed := list }}
{{- range $role, $topics := .topics }}
{{- range join "," $topics | splitList "," }}{{ $renamed = append $renamed (print $role "=" .) }}{{ end }}
{{- end }}
{{- with $renamed }}
- { name: WENLIU_TOPIC, value: {{ join "," . | quote }} }
{{- end }}
- { name: WENLIU_MAX_MESSAGE_BYTES, value: {{ int .maxMessageBytes | quote }} }
- { name: WENLIU_KAFKA_TLS, value: {{ include "wenliu.kafkaTls" $ | empty | not | quote }} }
{{- if eq (toString .tls.checkHostname) "false" }}
{{- if not .tls.caSecret }}{{ fail "kafka.tls.checkHostname=false needs a caSecret." }}{{ end }}
- { name: WENLIU_KAFKA_CHECK_HOSTNAME, value: "false" }
{{- end }}
{{- if or .sasl.mechanism .sasl.username .sasl.passwordSecret }}
{{- if not (and .sasl.mechanism .sasl.username .sasl.passwordSecret) }}
{{- fail "kafka.sasl needs a mechanism, a username and a passwordSecret." }}
{{- end }}
- { name: WENLIU_SASL_MECHANISM, value: {{ quote .sasl.mechanism }} }
- { name: WENLIU_SASL_USERNAME, value: {{ quote .sasl.username }} }
{{- end }}
{{- if eq .sasl.mechanism "OAUTHBEARER" }}
{{- $extensions := list }}
{{- range $name, $value := .sasl.oauth.extensions }}{{ $extensions = append $extensions (print $name "=" $value) }}{{ end }}
- { name: WENLIU_SASL_OAUTH_TOKEN_URL, value: {{ required "OAUTHBEARER needs kafka.sasl.oauth.tokenUrl." .sasl.oauth.tokenUrl | quote }} }
- { name: WENLIU_SASL_OAUTH_SCOPE, value: {{ quote .sasl.oauth.scope }} }
- { name: WENLIU_SASL_OAUTH_EXTENSION, value: {{ join "," $extensions | quote }} }
{{- end }}
{{- end }}
{{- if .Values.worker.enrich }}
- { name: WENLIU_ENRICH, value: "true" }
{{- end }}
{{- with .Values.schemaRegistry }}
{{- if .url }}
- { name: WENLIU_SCHEMA_REGISTRY, value: {{ quote .url }} }
- { name: WENLIU_SCHEMA_REGISTRY_USERNAME, value: {{ quote .username }} }
{{- end }}
{{- end }}
{{- range include "wenliu.clientSecrets" . | fromYamlArray }}
- { name: WENLIU_{{ .option }}, value: /etc/wenliu/kafka/{{ .parameter }} }
{{- end }}
{{- end }}

{{/* What any container of the worker's image needs. */}}
{{- define "wenliu.clientMounts" -}}
- { name: tmp, mountPath: /tmp }
{{- if include "wenliu.clientSecrets" . }}
- { name: kafka, mountPath: /etc/wenliu/kafka, readOnly: true }
{{- end }}
{{- end }}

{{- define "wenliu.clientVolumes" -}}
- { name: tmp, emptyDir: { sizeLimit: 16Mi } }
{{- with include "wenliu.clientSecrets" . | fromYamlArray }}
- name: kafka
  projected:
    defaultMode: 0440
    sources:
      {{- range . }}
      - secret: { name: {{ quote .name }}, items: [{ key: {{ quote .key }}, path: {{ .parameter }} }] }
      {{- end }}
{{- end }}
{{- end }}
