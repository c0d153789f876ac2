FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY bot bot
RUN python -m venv /opt/threadwise \
    && /opt/threadwise/bin/pip install --no-cache-dir -c constraints.txt ".[postgres,charts,embeddings,encryption,webp]"

FROM python:3.13-slim
COPY --from=build /opt/threadwise /opt/threadwise
# For charts' labels in Chinese, Japanese and Korean.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-wqy-microhei && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home threadwise && install -d -o threadwise -g threadwise /app/data
ENV PATH=/opt/threadwise/bin:$PATH HEALTH_PORT=8080 HF_HOME=/app/data/models
USER threadwise
WORKDIR /app
VOLUME /app/data
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"HEALTH_PORT\"]}/health', timeout=5)"]
ENTRYPOINT ["threadwise"]
CMD ["run"]
