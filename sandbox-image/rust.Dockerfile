FROM airlock-sandbox:base

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates cargo gcc libc6-dev pkgconf rust-clippy rustfmt \
 && rm -rf /var/lib/apt/lists/*
