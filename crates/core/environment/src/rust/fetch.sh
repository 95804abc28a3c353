#!/bin/sh
# SLUG RESOLVER: downloads a workspace's crates, and keeps the lock file if it had to make one.
export CARGO_HOME="$DEPS/cargo" CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS="$2"
mkdir -p "$CARGO_HOME"
cp /workspace/.airlock/cargo.toml "$CARGO_HOME/config.toml"

if [ ! -f Cargo.lock ]; then
  cargo fetch --quiet
  cp Cargo.lock "$CARGO_HOME/$1.lock"
else
  cp Cargo.lock /tmp/Cargo.lock
  cargo fetch --quiet
  [ "$(grep '^name\|^version' Cargo.lock | tr -d '\r')" = "$(grep '^name\|^version' /tmp/Cargo.lock | tr -d '\r')" ] ||
    problem "Cargo.lock does not fit the manifests, so Cargo will rewrite it."
fi
