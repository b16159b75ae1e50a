{{- $triton := list . "triton" }}
{{- $models := .Values.models }}
{{- $set := dict "wenliu/model-set" (include "wenliu.modelSet" .) }}
{{- if and $models.url $models.volume }}{{ fail "Set models.url or models.volume, not both." }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wenliu.metadata" $triton | nindent 2 }}
spec:
  {{- include "wenliu.rollout" $triton | nindent 2 }}
  # Cluster DNS caches for up to 30 s, and workers must find a new pod before an old one goes.
  minReadySeconds: 35
  # NVIDIA's image is several gigabytes.
  progressDeadlineSeconds: 1800
  template:
    metadata:
      labels: {{ merge (include "wenliu.labels" $triton | fromYaml) $set .Values.triton.podLabels | toJson }}
      annotations: {{ toJson .Values.triton.podAnnotations }}
    spec:
      {{- include "wenliu.pod" (list . .Values.triton) | nindent 6 }}
      {{- include "wenliu.spread" $triton | nindent 6 }}
      terminationGracePeriodSeconds: 30
      {{- if not $models.url }}
      initContainers:
        # Fails if a model is missing, which halts the rollout while the old pods still serve.
        - name: models
          {{- if $models.volume }}
          {{- include "wenliu.image" (list . .Values.images.worker "") | nindent 10 }}
          {{- else }}
          {{- include "wenliu.image" (list . $models.image $models.tag) | nindent 10 }}
          {{- end }}
          command: [cp, -RL]
          args:
            {{- range include "wenliu.models" . | splitList "," }}
            - {{ list "/model_repo" (and $models.volume $models.path) . | compact | join "/" | quote }}
            {{- end }}
            - /models
          resources:
            requests: { cpu: 100m, memory: 32Mi }
            limits: { memory: 256Mi }
          {{- include "wenliu.confined" . | nindent 10 }}
          volumeMounts:
            - { name: models, mountPath: /models }
            {{- if $models.volume }}
            - { name: source, mountPath: /model_repo, readOnly: true }
            {{- end }}
      {{- end }}
      containers:
        - name: triton
          image: {{ quote .Values.triton.image }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          command: [tritonserver]
          args:
            - {{ print "--model-repository=" ($models.url | default "/models") | quote }}
            {{- if .Values.triton.gpu }}
            - --model-repository=/gpu
            {{- end }}
            - --model-control-mode=none
            - --disable-auto-complete-config
            - --http-address=0.0.0.0
            - --grpc-address=0.0.0.0
            - --metrics-address=0.0.0.0
            - --allow-gpu-metrics={{ .Values.triton.gpu }}
            - --exit-timeout-secs=20
            - --log-format=ISO8601
            {{- range .Values.triton.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - { name: HOME, value: /tmp }
            - { name: OMP_NUM_THREADS, value: "1" }
            {{- if .Values.triton.gpu }}
            # TF32 keeps 10 bits of mantissa, so scores would differ from those on a CPU.
            - { name: NVIDIA_TF32_OVERRIDE, value: "0" }
            {{- else }}
            # The image asks for every GPU of its node.
            - { name: NVIDIA_VISIBLE_DEVICES, value: void }
            {{- end }}
            {{- range .Values.triton.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          startupProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          {{- $gpu := ternary (dict "limits" (dict "nvidia.com/gpu" 1)) dict .Values.triton.gpu }}
          resources: {{ merge (deepCopy .Values.triton.resources) $gpu | toJson }}
          {{- include "wenliu.confined" . | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: shm, mountPath: /dev/shm }
            {{- if not $models.url }}
            - { name: models, mountPath: /models, readOnly: true }
            {{- end }}
            {{- if .Values.triton.gpu }}
            - { name: gpu, subPath: config.pbtxt, mountPath: /gpu/needs_gpu/config.pbtxt, readOnly: true }
            - { name: gpu, subPath: model.py, mountPath: /gpu/needs_gpu/1/model.py, readOnly: true }
            {{- end }}
      volumes:
        # Holds what Triton downloads from an object store, and CUDA's kernel cache.
        - { name: tmp, emptyDir: { sizeLimit: 4Gi } }
        # Only a Python backend passes tensors through it.
        - { name: shm, emptyDir: { medium: Memory, sizeLimit: 256Mi } }
        {{- if not $models.url }}
        - { name: models, emptyDir: { sizeLimit: 4Gi } }
        {{- end }}
        {{- if .Values.triton.gpu }}
        - { name: gpu, configMap: { name: {{ include "wenliu.name" . }}-gpu } }
        {{- end }}
        {{- with $models.volume }}
        - {{ merge (dict "name" "source") . | toJson }}
        {{- end }}
