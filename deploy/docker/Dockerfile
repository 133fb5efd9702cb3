# From the repository's root: docker build -f deploy/docker/Dockerfile -t cytoloop .
FROM python:3.11-slim

# PyPI's torch brings gigabytes of CUDA libraries with it.
RUN pip install --no-cache-dir torch --index-url https://download.pytorch.org/whl/cpu
RUN --mount=target=/source pip install --no-cache-dir /source
RUN useradd --create-home cytoloop && install -d -o cytoloop /data

USER cytoloop
# Compile the tracker now, and not at each container's first start.
RUN python -c "from cytoloop.tracking import Engine; Engine()"
VOLUME /data
ENTRYPOINT ["cytoloop"]
CMD ["serve", "--data", "/data"]
