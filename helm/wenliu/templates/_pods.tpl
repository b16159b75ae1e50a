{{/* What every pod has. Takes (list $ VALUES), the values being one component's. */}}
{{- define "wenliu.pod" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
{{- /* A Service's variables, such as WENLIU_WORKER_PORT, would share the options' prefix. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- range $field, $id := $.Values.user }}
  {{- if $id }}
  {{ $field }}: {{ int $id }}
  {{- end }}
  {{- end }}
{{- with $.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "serviceAccountName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "wenliu.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* How a Deployment scales and rolls. Takes (list $ COMPONENT), as does the next. */}}
{{- define "wenliu.rollout" -}}
{{- $values := get (first .).Values (last .) -}}
{{- if not $values.autoscaling.enabled -}}
replicas: {{ $values.replicas }}
{{ end -}}
strategy:
  type: RollingUpdate
  rollingUpdate: {{ toJson $values.rollingUpdate }}
selector:
  matchLabels:
    {{- include "wenliu.selector" . | nindent 4 }}
{{- end }}

{{- define "wenliu.spread" -}}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "wenliu.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}

{{/* The spec of a pod that runs one `wenliu` command to its end. Takes (list $ ARGUMENTS). */}}
{{- define "wenliu.command" -}}
{{- $ := first . -}}
{{- $arguments := last . -}}
{{- range include "wenliu.tasks" $ | splitList "," }}{{ $arguments = append $arguments (print "--task=" .) }}{{ end -}}
{{ include "wenliu.pod" (list $ (omit $.Values.worker "affinity")) }}
restartPolicy: Never
containers:
  - name: {{ first $arguments }}
    {{- include "wenliu.image" (list $ $.Values.images.worker "") | nindent 4 }}
    args: {{ toJson $arguments }}
    env:
      {{- include "wenliu.kafkaEnv" $ | nindent 6 }}
    resources: {{ toJson $.Values.worker.resources }}
    {{- include "wenliu.confined" $ | nindent 4 }}
    volumeMounts:
      {{- include "wenliu.clientMounts" $ | nindent 6 }}
volumes:
  {{- include "wenliu.clientVolumes" $ | nindent 2 }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "wenliu.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "wenliu.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # Workers are unready while Kafka is away, which must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "wenliu.selector" . | nindent 6 }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "wenliu.autoscaler" -}}
{{- $values := (get (first .).Values (last .)).autoscaling -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "wenliu.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "wenliu.name" (first .) }}-{{ last . }} }
  minReplicas: {{ $values.minReplicas }}
  maxReplicas: {{ $values.maxReplicas }}
  metrics: {{ toJson $values.metrics }}
{{- end }}

{{/* Admits only these peers, to the port `http`. Takes (list $ COMPONENT PEERS). */}}
{{- define "wenliu.httpPolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "wenliu.metadata" (initial .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "wenliu.selector" (initial .) | nindent 6 }}
  policyTypes: [Ingress]
  {{- with last . }}
  ingress:
    - ports: [{ port: http }]
      from: {{ toJson . }}
  {{- end }}
{{- end }}
