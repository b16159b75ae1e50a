{{- $triton := list . "triton" }}
{{- $set := dict "wenliu/model-set" (include "wenliu.modelSet" .) }}
# Headless: a worker connects to every replica, and gives each batch to the least busy.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wenliu.tritonService" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "wenliu.labels" $triton | nindent 4 }}
spec:
  clusterIP: None
  selector: {{ merge (include "wenliu.selector" $triton | fromYaml) $set | toJson }}
  ports:
    - { name: grpc, port: 8001, targetPort: grpc }
    - { name: metrics, port: 8002, targetPort: metrics }
