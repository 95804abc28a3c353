#!/bin/sh
# shellcheck disable=SC2154
# NAMED: downloads the packages. Only the packages in NAMED run their install scripts.
named=$1
mkdir -p "$caches"

case $kind in
  npm)
    set -- --ignore-scripts --include=dev --engine-strict=false
    if [ -z "$lock" ]; then
      online install "$@"
    elif ! online ci "$@"; then
      online install "$@"
      problem "\`npm ci\` refuses $lock, so \`npm install\` stands in."
    fi
    # npm cannot install a git dependency from its cache, so what it installed is kept instead.
    find . -name node_modules -prune | tar --create --files-from - --file "$caches/$slug.tar"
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
[ -n "$lock" ] || [ "$kind" = npm ] || cp "$lock_name" "$caches/$slug.lock"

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
