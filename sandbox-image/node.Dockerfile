FROM airlock-sandbox:base

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates node-corepack nodejs npm \
 && rm -rf /var/lib/apt/lists/*
