#!/bin/sh
# shellcheck disable=SC2154 # venv.sh sets them.
# ORDER: downloads what the order lists. The cache is in the layer, so that files are linked.
export UV_CACHE_DIR="$DEPS/python/.uv" MAMBA_ROOT_PREFIX="$DEPS/python/.mamba" PATH="$python/bin:$PATH"
status=0
"$python/bin/python" -E -s -B /workspace/.airlock/python/fetch.py "/workspace/$1" || status=$?
rm -rf "$UV_CACHE_DIR"
[ "$status" = 0 ] || exit "$status"
