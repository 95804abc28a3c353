#!/bin/sh
# NAME VERSION LOCK OPTION...
name=$1 version=$2 lock=$3
shift 3
export CARGO_HOME="$STATE/cargo"
mkdir -p "$CARGO_HOME"
cp /workspace/.airlock/cargo.toml "$CARGO_HOME/config.toml"

cargo add "$name@=$version" "$@"
cargo fetch --quiet
# Now that the lock file holds the approved version, the manifest can have Cargo's usual range.
if [ -n "$lock" ]; then
  cargo add "$name@$version" "$@"
  cargo fetch --quiet --locked
fi
