# `helm test`: one message in, and each of its results out.
apiVersion: v1
kind: Pod
metadata:
  {{- include "wenliu.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "wenliu.command" (list . (list "loadtest" "--rate=1" "--duration=1")) | nindent 2 }}
