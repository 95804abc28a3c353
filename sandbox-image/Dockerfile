# The default sandbox. Build on it to add a project's toolchain and dependencies: a sandbox has no
# network. The runner adds the toolbox and chooses the user, so neither appears here.
FROM debian:trixie-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      diffutils file findutils git grep jq make patch procps python3 python3-pytest \
      python-is-python3 ripgrep sed unzip xz-utils \
 && rm -rf /var/lib/apt/lists/*
