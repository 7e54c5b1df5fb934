# The waygraph command. Build from the project's root: docker build -f docker/Dockerfile .
FROM python:3.12-slim-bookworm

# osmium's wheel links against libexpat, which the slim image lacks.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY src /source/src
RUN pip install --no-cache-dir /source \
    && useradd --create-home --uid 1000 waygraph \
    && install -d -o waygraph /home/waygraph/.cache

USER 1000
ENV HOME=/home/waygraph
WORKDIR /data
ENTRYPOINT ["waygraph"]
CMD ["--help"]
