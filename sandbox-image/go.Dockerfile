FROM airlock-sandbox:base

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates gcc golang-go libc6-dev \
 && rm -rf /var/lib/apt/lists/*
