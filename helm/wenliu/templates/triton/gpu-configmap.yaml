{{- if .Values.triton.gpu }}
# With no usable GPU, as under a driver that is too old, Triton would run the models on the CPU and
# report ready. This empty model demands a GPU, so Triton exits instead, wherever the others are from.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wenliu.metadata" (list . "gpu") | nindent 2 }}
data:
  config.pbtxt: |
    backend: "python"
    input { name: "in" data_type: TYPE_BOOL dims: [1] }
    output { name: "out" data_type: TYPE_BOOL dims: [1] }
    instance_group { kind: KIND_GPU }
  model.py: |
    import triton_python_backend_utils as triton


    class TritonPythonModel:
        def execute(self, requests):
            return [triton.InferenceResponse([]) for _ in requests]
{{- end }}
