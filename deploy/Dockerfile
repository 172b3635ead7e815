# From the repository's root: docker build -f deploy/Dockerfile -t hearth:0.2.0 .

# Needs Debian's essential tools, and to build from source also micromamba, mamba or conda.
ARG BUILD_IMAGE=mambaorg/micromamba:2
# Needs only glibc.
ARG BASE_IMAGE=debian:13-slim

FROM ${BUILD_IMAGE} AS build
USER 0:0
WORKDIR /src
COPY . .
# A tarball that ./run package left in build/, to use instead of building.
ARG PACKAGE
# The programs then need no newer glibc than this, whichever the build image has.
ENV CONDA_OVERRIDE_GLIBC=2.34
RUN if [ -z "$PACKAGE" ]; then rm -rf build && ./run package; fi \
 && mkdir -p /out/opt/hearth /out/etc/ssl/certs /state/warehouse /secrets \
 && tar -xzf ${PACKAGE:-build/hearth-*.tar.gz} -C /out/opt/hearth --strip-components=1 --no-same-owner \
 && cp /out/opt/hearth/lib/hearth/ssl/cacert.pem /out/etc/ssl/certs/ca-certificates.crt

FROM ${BASE_IMAGE}
ENV PATH=/opt/hearth/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp
WORKDIR /data
USER 1000:1000
CMD ["hearth", "--help"]
# A new volume takes the owner of the folder that it covers.
COPY --from=build --chown=1000:1000 /state /var/lib/hearth
COPY --from=build --chown=1000:1000 /secrets /etc/hearth/secrets
COPY --from=build /out /
