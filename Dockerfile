# `docker compose build` makes the images; docs/deploy.md says how to use them.

FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY schemas schemas
COPY src src
COPY training training
COPY workers workers
# Workers need no model files, so new models leave their image as it is.
RUN mkdir model_repo \
 && python -m venv --without-pip /opt/wenliu \
 && pip --python /opt/wenliu/bin/python install --no-cache-dir --constraint constraints.txt ".[jieba,otel,registry]"

# For your own models: --build-context model_repo=DIR
FROM scratch AS model_repo
COPY model_repo /

FROM busybox:1.37 AS models
COPY --from=model_repo --chmod=755 / /model_repo
USER 1000:1000

# Downloads torch and a pretrained model, neither of which stays in the image.
FROM build AS export-verifier
RUN pip --python /opt/wenliu/bin/python install --no-cache-dir --constraint constraints.txt ".[train]"
COPY --from=model_repo / /model_repo
RUN /opt/wenliu/bin/wenliu export-verifier --model-repo /model_repo

FROM models AS models-verifier
COPY --from=export-verifier --chmod=755 /model_repo/typo_verifier_zh /model_repo/typo_verifier_zh

FROM python:3.11-slim-bookworm AS worker
COPY --from=build /opt/wenliu /opt/wenliu
# Math libraries would start a thread for each core of the node, whatever the container's share.
ENV PATH=/opt/wenliu/bin:$PATH OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
USER 1000:1000
ENTRYPOINT ["wenliu"]
CMD ["worker"]
