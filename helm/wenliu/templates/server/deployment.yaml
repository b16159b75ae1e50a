{{- if (.Values.server).enabled }}
{{- $server := list . "server" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wenliu.metadata" $server | nindent 2 }}
spec:
  {{- include "wenliu.rollout" $server | nindent 2 }}
  template:
    metadata:
      {{- include "wenliu.analyzerMetadata" $server | nindent 6 }}
    spec:
      {{- include "wenliu.pod" (list . .Values.server) | nindent 6 }}
      {{- include "wenliu.spread" $server | nindent 6 }}
      terminationGracePeriodSeconds: 30
      containers:
        - name: server
          {{- include "wenliu.image" (list . .Values.images.worker "") | nindent 10 }}
          args: [serve]
          env:
            - { name: WENLIU_HOST, value: 0.0.0.0 }
            - { name: WENLIU_PORT, value: "8080" }
            - { name: WENLIU_TOKEN_FILE, value: /etc/wenliu/server/token }
            - { name: WENLIU_STALL_TIMEOUT, value: {{ quote .Values.server.stallTimeout }} }
            {{- include "wenliu.analyzerEnv" $server | nindent 12 }}
          ports:
            - { name: http, containerPort: 8080 }
          {{- include "wenliu.analyzerProbes" . | nindent 10 }}
          # Calls keep coming until every node has seen the pod leave the Service.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          resources: {{ toJson .Values.server.resources }}
          {{- include "wenliu.confined" . | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: token, mountPath: /etc/wenliu/server, readOnly: true }
            {{- include "wenliu.typoMount" . | nindent 12 }}
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 16Mi } }
        - name: token
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ required "Set server.tokenSecret to a Secret that holds the callers' token." .Values.server.tokenSecret | quote }}
                  items: [{ key: {{ quote .Values.server.tokenKey }}, path: token }]
        {{- include "wenliu.typoVolume" . | nindent 8 }}
{{- end }}
