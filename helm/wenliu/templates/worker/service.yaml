apiVersion: v1
kind: Service
metadata:
  {{- include "wenliu.metadata" (list . "worker") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "wenliu.selector" (list . "worker") | nindent 4 }}
  ports:
    - { name: metrics, port: 6066, targetPort: http }
