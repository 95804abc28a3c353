#!/bin/sh
# shellcheck disable=SC2154
# NAMED: fills the package manager's cache. Only the packages in NAMED run their install scripts.
named=$1
mkdir -p "$caches"

stale() {
  problem "$lock does not agree with package.json, so the newest versions that fit were installed."
}

case $kind in
  npm)
    set -- --ignore-scripts --include=dev --cache "$caches/npm"
    if [ -z "$lock" ]; then
      online install "$@"
    elif ! online ci "$@"; then
      online install "$@"
      stale
    fi
    rm -rf "$caches/npm/_logs"
    ;;
  pnpm)
    set -- --ignore-scripts --config.ignore-pnpmfile=true --store-dir "$caches/pnpm"
    if [ -n "$lock" ]; then online fetch "$@"; else online install "$@"; fi
    ;;
  yarn)
    # Yarn 1 downloads from the addresses in its lock file, whatever its registry is.
    if [ -n "$mirror" ] && [ -n "$lock" ]; then
      replace "$yarn_default" "$mirror" "$lock"
      replace "$npm_default" "$mirror" "$lock"
    fi
    online install --ignore-scripts --ignore-engines --non-interactive --cache-folder "$caches/yarn"
    ;;
  berry)
    [ -n "$lock" ] || : >yarn.lock
    export YARN_GLOBAL_FOLDER="$caches/berry" YARN_ENABLE_GLOBAL_CACHE=1
    online install --mode=skip-build
    ;;
esac
[ -n "$lock" ] || cp "$lock_name" "$caches/$slug.lock"

[ -n "$named" ] || exit 0
packages_with_scripts >"$STATE/packages"
while IFS='	' read -r folder name; do
  is_named "$name" || continue
  if (cd "$folder" && install_scripts) </dev/null; then
    tar --append --file "$caches/$slug.built.tar" "$folder"
  else
    problem "The install script of $name failed."
  fi
done <"$STATE/packages"
