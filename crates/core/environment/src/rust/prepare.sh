#!/bin/sh
# SLUG: brings back the compiled dependencies, and the lock file of a workspace that commits none.
[ -d "$STATE/target" ] || unseed rust
[ -f Cargo.lock ] || [ ! -f "$DEPS/cargo/$1.lock" ] || cat "$DEPS/cargo/$1.lock" >Cargo.lock
