ARG BASE=nvidia/cuda:13.0.2-base-ubuntu24.04@sha256:2ab6381d970b211fb93853796dc6707eb8a72575a375c422b17cf4d8b2641701
# hadolint ignore=DL3006
FROM ${BASE}

SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# An exact apt version leaves the archive with the next security update, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv \
    && useradd --uid 10001 --no-create-home reviewer \
    && install --directory --mode 1777 /out
ENV PATH=/opt/venv/bin:$PATH

# The packages change least, so they come before the code.
WORKDIR /opt/depthprobe
COPY pyproject.toml constraints.txt ./
RUN mkdir -p src/depthprobe \
    && touch README.md \
    && pip install --no-cache-dir --constraint constraints.txt --editable '.[lora,pipeline,ray]'

COPY . .
RUN python -B -m depthprobe.pipeline.privacy \
    && digest="$(find . -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)" \
    && echo "$digest" > .image-digest \
    && chmod -R a+rX .

# The image has no C compiler, which torch's Triton kernels would need.
ENV TORCH_DISABLE_NATIVE_JIT=1

USER 10001
WORKDIR /out
ENTRYPOINT ["/bin/sh", "/opt/depthprobe/docker/entrypoint.sh"]
CMD ["quick"]
