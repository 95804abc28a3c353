FROM airlock-sandbox:base

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates python3-venv \
 && rm -rf /var/lib/apt/lists/*
