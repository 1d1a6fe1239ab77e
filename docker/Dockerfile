# The image of one stack. It holds no test and no project source, and builds with or without BuildKit:
#
#   docker build docker --build-arg LOCK=locks/cuda-2.15.0.txt
#   docker build docker --build-arg LOCK=locks/rocm-2.11.0.txt --build-arg SYSTEM=rocm --build-arg PYTHON=3.12 \
#     --build-arg BASE_IMAGE=python:3.12-slim-bookworm
#
# An argument is declared just before its first use, so that stacks share every layer up to there.
ARG BASE_IMAGE=python:3.11-slim-bookworm

# Cuts the lock into its sections. A layer below is rebuilt only when its own section changes.
FROM ${BASE_IMAGE} AS sections
LABEL org.torchmatrix.image=1
ARG LOCK=locks/cpu-2.15.0.txt
COPY ${LOCK} /lock.txt
COPY scripts/split-lock.sh /
RUN sh /split-lock.sh /lock.txt /sections

FROM ${BASE_IMAGE}
LABEL org.torchmatrix.image=1
USER root
# Mirrors, for a build by hand. They show in the image's history: scripts/network.sh says how to pass a password.
ARG INDEX_URL TORCH_INDEX_URL APT_MIRROR
COPY certs/ /opt/torchmatrix/certs/
COPY scripts/ uv.txt /opt/torchmatrix/
RUN sh /opt/torchmatrix/toolchain.sh

ARG SYSTEM=plain
ARG XPU_DRIVER=client INTEL_APT_URL INTEL_KEY_URL
COPY system/ /opt/torchmatrix/system/
RUN sh /opt/torchmatrix/system/${SYSTEM}.sh

ARG PYTHON=3.11
RUN sh /opt/torchmatrix/python.sh "${PYTHON}"
ENV PATH=/opt/venv/bin:${PATH} SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

COPY --from=sections /sections/libraries.txt /opt/torchmatrix/lock/
RUN sh /opt/torchmatrix/wheels.sh /opt/torchmatrix/lock/libraries.txt

COPY --from=sections /sections/torch.txt /opt/torchmatrix/lock/
RUN sh /opt/torchmatrix/wheels.sh /opt/torchmatrix/lock/torch.txt

COPY wheels/ /opt/torchmatrix/wheels/
COPY --from=sections /sections/vendor.txt /opt/torchmatrix/lock/
RUN sh /opt/torchmatrix/wheels.sh /opt/torchmatrix/lock/vendor.txt

COPY --from=sections /sections/tools.txt /opt/torchmatrix/lock/
RUN sh /opt/torchmatrix/wheels.sh /opt/torchmatrix/lock/tools.txt && sh /opt/torchmatrix/finish.sh

USER 1000:1000
ENV HOME=/home/tester USER=tester
