{{- $secrets := include "wenliu.kafkaSecrets" . | fromYamlArray }}
{{- if and .Values.worker.autoscaling.enabled $secrets }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "wenliu.metadata" (list $ "kafka") | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $secrets }}
    - {{ omit . "option" | toJson }}
    {{- end }}
  {{- if .Values.kafka.sasl.mechanism }}
  env:
    - { parameter: username, name: WENLIU_SASL_USERNAME, containerName: worker }
    {{- if eq .Values.kafka.sasl.mechanism "OAUTHBEARER" }}
    - { parameter: oauthTokenEndpointUri, name: WENLIU_SASL_OAUTH_TOKEN_URL, containerName: worker }
    - { parameter: scopes, name: WENLIU_SASL_OAUTH_SCOPE, containerName: worker }
    - { parameter: oauthExtensions, name: WENLIU_SASL_OAUTH_EXTENSION, containerName: worker }
    {{- end }}
  {{- end }}
{{- end }}
