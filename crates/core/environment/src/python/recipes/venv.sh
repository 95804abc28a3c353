#!/bin/sh
# shellcheck disable=SC2034 # The recipes use them.
# SLUG PYTHON ...: stands in front of each Python recipe.
slug=$1 python=$2
shift 2
fetched=$DEPS/python/$slug venv=$STATE/python/$slug

# install LINKS ARGUMENT...: builds a package with the wheels in LINKS, and installs it.
install() {
  links=$1
  shift
  PATH=$PATH:$DEPS/python/cc/bin PKG_CONFIG_PATH=${PKG_CONFIG_PATH:-}:$DEPS/python/cc/lib/pkgconfig \
    "$python/bin/uv" pip install --quiet --no-config --no-cache --offline --no-index --no-sources \
    --no-deps --reinstall --python "$venv" --find-links "$links" "$@"
}

# install_own KIND:FOLDER
install_own() {
  set -- "/workspace/${1#*:}"
  # A clone with no tag still needs a version.
  git describe --tags >/dev/null 2>&1 || export SETUPTOOLS_SCM_PRETEND_VERSION=9999
  if ls "$fetched"/wheels/meson_python-* >/dev/null 2>&1; then
    # Meson builds again at each import, so its tools must stay.
    install "$fetched/wheels" "$fetched"/wheels/*.whl
    install "$fetched/wheels" --no-build-isolation --editable "$1"
  elif ! install "$fetched/wheels" --editable "$1"; then
    printf '%s\n' "$1/src" "$1" >>"$(echo "$venv"/lib/python*/site-packages)/workspace.pth"
    return 1
  fi
}

# stamp KIND:FOLDER...: a checksum of the files that an editable install does not follow. Rust counts
# wherever it lies, since bindings often use a crate beside their own folder.
stamp() {
  for package; do
    set -- pyproject.toml setup.py setup.cfg
    [ "${package%%:*}" = plain ] ||
      set -- "$@" '*.c' '*.cc' '*.cpp' '*.cxx' '*.h' '*.hpp' '*.pxd' '*.pxi' '*.pyx' ':/*.rs' ':/*Cargo.toml'
    (cd "/workspace/${package#*:}" &&
      git ls-files -z --cached --others --exclude-standard -- "$@" | sort -z | xargs -0r cat 2>/dev/null) || true
  done | sha256sum
}

