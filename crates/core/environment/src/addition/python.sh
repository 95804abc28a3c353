#!/bin/sh
# PROGRAM MODE PACKAGE VERSION LOCK MIRROR INDEXES OPTION...
program=$1 mode=$2 package=$3 version=$4 lock=${5:+/workspace/$5} mirror=$6 indexes=$7
shift 7
python=$(dirname "$(command -v uv)")/python
# `--no-build` spares a local project. Without isolation, no build back end is downloaded for it.
export UV_PYTHON_DOWNLOADS=never UV_CACHE_DIR="$STATE/uv" UV_NO_BUILD=1 UV_NO_BUILD_ISOLATION=1 UV_NO_PROGRESS=1

# Not for `uv add`, which would write these addresses into the manifest.
resolve() {
  env ${mirror:+UV_DEFAULT_INDEX="$mirror"} ${indexes:+UV_INDEX="$indexes"} uv "$@"
}
try_it() {
  echo "$package==$version" | resolve pip compile --quiet --python "$python" - >/dev/null
}

case $mode:$lock in
  poetry:*)
    export POETRY_VIRTUALENVS_CREATE=false POETRY_KEYRING_ENABLED=false POETRY_CACHE_DIR="$STATE/poetry"
    "$python" -I -c "$program" poetry add --lock --no-interaction --no-plugins "$package==$version" "$@"
    ;;
  uv:)
    try_it
    uv add --frozen "$package==$version" "$@"
    ;;
  uv:*)
    uv add --frozen "$package>=$version" "$@"
    "$python" -I -c "$program" fix "$lock"
    resolve lock --upgrade-package "${package%%\[*}==$version"
    "$python" -I -c "$program" restore "$lock"
    ;;
  list:) try_it ;;
  list:*)
    list=${lock#"$PWD"/}
    set -- --quiet --python "$python" --no-header --output-file "$list"
    ! grep -q -e --hash "$list" || set -- "$@" --generate-hashes
    grep -q '# via' "$list" || set -- "$@" --no-annotate
    ! grep -qE '^[^#]*;' "$list" || set -- "$@" --universal
    sed -E '/^(#|--|[[:space:]]*$)/!Q' "$list" >"$STATE/heading"
    resolve pip compile "$@" "${list%.txt}.in"
    cat "$list" >>"$STATE/heading"
    cp "$STATE/heading" "$list"
    ;;
esac
