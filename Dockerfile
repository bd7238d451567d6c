# The image that every step runs in. It needs BuildKit, the default since Docker 23.
#
#   docker build --target cpu --tag REGISTRY/churn:1 .     (or gpu, or tpu)

FROM python:3.10.16-slim-bookworm AS base
# Every pod imports TFX, which takes three times as long without bytecode.
ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_CONSTRAINT=/opt/constraints.txt
COPY requirements/estimator.txt /opt/constraints.txt
# LightGBM needs OpenMP. TFX needs pyfarmhash, which has no wheel and is compiled here.
RUN --mount=target=/source,rw apt-get update \
 && apt-get install --yes --no-install-recommends libgomp1 g++ \
 && pip install --no-cache-dir uv==0.14.0 \
 && uv pip install /source \
 && apt-get purge --yes --auto-remove g++ \
 && rm -rf /var/lib/apt/lists/*
# KFP's launcher keeps a step's outputs in one of these folders until it has uploaded them.
RUN useradd --uid 1000 --create-home adanet \
 && install --directory --owner adanet /app /gcs /minio /s3
# A module copied here can be imported by every step.
WORKDIR /app
ENV PYTHONUNBUFFERED=1 TF_CPP_MIN_LOG_LEVEL=2
CMD ["adanet-tfx", "--help"]

FROM base AS gpu
# The extra pins CUDA's libraries. The driver is the node's, which GKE mounts here.
RUN uv pip install "tensorflow[and-cuda]"
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=/usr/local/nvidia/bin:$PATH
USER 1000:1000

FROM base AS tpu
# Google's TPU build of TensorFlow 2.15, and the libtpu release that goes with it.
ARG ARTIFACTS=https://storage.googleapis.com/cloud-tpu-tpuvm-artifacts
RUN env -u UV_CONSTRAINT uv pip install --no-deps \
  "$ARTIFACTS/tensorflow/tf-2.15.0/tensorflow-2.15.0-cp310-cp310-manylinux_2_17_x86_64.manylinux2014_x86_64.whl"
ADD --chmod=644 $ARTIFACTS/libtpu/1.9.0/libtpu.so /lib/libtpu.so
# v5e and later are reached through the PJRT runtime.
ENV NEXT_PLUGGABLE_DEVICE_USE_C_API=true TF_PLUGGABLE_DEVICE_LIBRARY_PATH=/lib/libtpu.so
USER 1000:1000

FROM base AS cpu
USER 1000:1000
