{{- $worker := list . "worker" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wenliu.metadata" $worker | nindent 2 }}
spec:
  {{- include "wenliu.rollout" $worker | nindent 2 }}
  template:
    metadata:
      {{- include "wenliu.analyzerMetadata" $worker | nindent 6 }}
    spec:
      {{- include "wenliu.pod" (list . .Values.worker) | nindent 6 }}
      {{- include "wenliu.spread" $worker | nindent 6 }}
      # A worker finishes, commits and leaves its group within 10 s.
      terminationGracePeriodSeconds: 30
      containers:
        - name: worker
          {{- include "wenliu.image" (list . .Values.images.worker "") | nindent 10 }}
          args: [worker]
          env:
            {{- include "wenliu.kafkaEnv" . | nindent 12 }}
            - { name: WENLIU_HTTP_HOST, value: 0.0.0.0 }
            - { name: WENLIU_HTTP_PORT, value: "6066" }
            - { name: WENLIU_OUTPUT_FORMAT, value: {{ quote .Values.worker.outputFormat }} }
            - { name: WENLIU_TEXT_FIELD, value: {{ quote .Values.worker.textField }} }
            - { name: WENLIU_ID_FIELD, value: {{ .Values.worker.idField | default "id" | quote }} }
            {{- with .Values.tracing }}
            {{- if .endpoint }}
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }} }
            - { name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .protocol }} }
            - { name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio }
            - { name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote .ratio }} }
            {{- end }}
            {{- end }}
            {{- include "wenliu.analyzerEnv" $worker | nindent 12 }}
          ports:
            - { name: http, containerPort: 6066 }
          {{- include "wenliu.analyzerProbes" . | nindent 10 }}
          resources: {{ toJson .Values.worker.resources }}
          {{- include "wenliu.confined" . | nindent 10 }}
          volumeMounts:
            {{- include "wenliu.clientMounts" . | nindent 12 }}
            {{- include "wenliu.typoMount" . | nindent 12 }}
      volumes:
        {{- include "wenliu.clientVolumes" . | nindent 8 }}
        {{- include "wenliu.typoVolume" . | nindent 8 }}
