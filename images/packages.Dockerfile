# The `[packages]` of a project's repro.toml, on top of BASE.
ARG BASE=localhost/repro-full

FROM ${BASE} AS debian
ARG DEBIAN_PACKAGES
USER 0
RUN if [ -n "$DEBIAN_PACKAGES" ]; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $DEBIAN_PACKAGES \
      && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb; \
    fi


# A stage of its own, so that the host's certificates and index stay out of the image.
FROM debian AS pip
LABEL repro.pip-stage=1
ARG PIP_INDEX_URL
COPY host-ca.pem requirements.txt /tmp/
RUN python3 -m venv --system-site-packages /opt/venv \
 && PIP_CERT=/tmp/host-ca.pem /opt/venv/bin/pip install --requirement /tmp/requirements.txt


FROM debian AS python
# COPY merges, and would leave the files of a version that pip replaced.
RUN rm -rf /opt/venv
COPY --from=pip /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
