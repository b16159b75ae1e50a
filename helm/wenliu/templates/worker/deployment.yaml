{{- $worker := list . "worker" }}
{{- $typoLists := or .Values.typos.allowList .Values.typos.corrections }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wenliu.metadata" $worker | nindent 2 }}
spec:
  {{- include "wenliu.rollout" $worker | nindent 2 }}
  template:
    metadata:
      labels: {{ merge (include "wenliu.labels" $worker | fromYaml) .Values.worker.podLabels | toJson }}
      annotations: {{ merge (dict "checksum/typos" (toJson .Values.typos | sha256sum)) .Values.worker.podAnnotations | toJson }}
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
            - { name: WENLIU_TRITON, value: "{{ include "wenliu.tritonService" . }}:8001" }
            - { name: WENLIU_TASK, value: {{ include "wenliu.tasks" . | quote }} }
            - { name: WENLIU_HTTP_HOST, value: 0.0.0.0 }
            - { name: WENLIU_HTTP_PORT, value: "6066" }
            - { name: WENLIU_OUTPUT_FORMAT, value: {{ quote .Values.worker.outputFormat }} }
            - { name: WENLIU_TEXT_FIELD, value: {{ quote .Values.worker.textField }} }
            - { name: WENLIU_LOG_LEVEL, value: {{ quote .Values.worker.logLevel }} }
            - { name: WENLIU_LATENCY_TARGET, value: {{ quote .Values.worker.latencyTarget }} }
            - { name: WENLIU_VERIFY_TYPOS, value: {{ quote .Values.typos.verify }} }
            {{- range $task, $threshold := set (deepCopy .Values.thresholds) "typo" .Values.typos.threshold }}
            {{- if not (kindIs "invalid" $threshold) }}
            - { name: WENLIU_{{ upper $task }}_THRESHOLD, value: {{ quote $threshold }} }
            {{- end }}
            {{- end }}
            {{- if $typoLists }}
            - { name: WENLIU_ALLOW_LIST, value: /etc/wenliu/typos/allow-list.txt }
            - { name: WENLIU_CORRECTIONS, value: /etc/wenliu/typos/corrections.tsv }
            {{- end }}
            {{- range .Values.worker.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 6066 }
          # Not /readyz: a restart does not help a worker that waits for Kafka or Triton.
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
          resources: {{ toJson .Values.worker.resources }}
          {{- include "wenliu.confined" . | nindent 10 }}
          volumeMounts:
            {{- include "wenliu.clientMounts" . | nindent 12 }}
            {{- if $typoLists }}
            - { name: typos, mountPath: /etc/wenliu/typos, readOnly: true }
            {{- end }}
      volumes:
        {{- include "wenliu.clientVolumes" . | nindent 8 }}
        {{- if $typoLists }}
        - { name: typos, configMap: { name: {{ include "wenliu.name" . }}-typos } }
        {{- end }}
