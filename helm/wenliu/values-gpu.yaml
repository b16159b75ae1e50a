# Triton on GPUs, with the typo verifier. Build its image with `docker compose --profile gpu build`.
models:
  image: wenliu-models-verifier

typos:
  verify: true

triton:
  gpu: true
  resources:
    requests: { cpu: "2", memory: 6Gi }
    limits: { memory: 12Gi }
  # One pod at a time gives up its GPU, so an upgrade needs no spare one.
  rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
