#!/bin/sh
# shellcheck disable=SC2034,SC2154
# NAMED BUILD: installs what was fetched, runs the install scripts and the project's own, and keeps
# what they made. BUILD is the script that builds the project, if it must be built.
named=$1 build=$2

# These would download a browser or change git's settings, and neither is needed to install.
export CYPRESS_INSTALL_BINARY=0 PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 HUSKY=0 \
  ELECTRON_SKIP_BINARY_DOWNLOAD=1 CHROMEDRIVER_SKIP_DOWNLOAD=true SKIP_INSTALL_SIMPLE_GIT_HOOKS=1

ignored() {
  {
    git ls-files --others --ignored --exclude-standard --directory
    git ls-files --others --directory | grep -E '(^|/)(node_modules/|\.pnp\.|\.yarn/|yarn\.lock$)' || true
  } | sort -u
}
ignored >"$STATE/before"

[ ! -f "$caches/$slug.lock" ] || cp "$caches/$slug.lock" "$lock_name"
# pnpm and Yarn 1 write to their caches, even when they only install.
cache=$STATE/node-cache
rm -rf "$cache"
[ "$kind" = berry ] || [ "$kind" = npm ] || cp -R --preserve=timestamps "$caches/$kind" "$cache"
case $kind in
  npm)
    tar --extract --file "$caches/$slug.tar"
    # This links the programs of the workspace's own packages, which were not there before.
    npm rebuild --ignore-scripts
    ;;
  pnpm)
    pnpm install --offline --frozen-lockfile --ignore-scripts --config.engine-strict=false \
      --config.confirm-modules-purge=false --store-dir "$cache"
    ;;
  yarn) yarn install --offline --pure-lockfile --ignore-scripts --ignore-engines --non-interactive --cache-folder "$cache" ;;
  berry)
    yarn install --mode=skip-build
    npm_config_nodedir="$TOOLS/node" yarn install || problem "Some packages' install scripts failed without a network. Name those that need one in build.scripts."
    ;;
esac
rm -rf "$cache"
[ -n "$lock" ] || [ "$kind" = berry ] || rm -f "$lock_name"
[ ! -f "$caches/$slug.built.tar" ] || tar --extract --file "$caches/$slug.built.tar"

# One at a time, so that one which fails does not keep the others from being built.
if [ "$kind" != berry ]; then
  packages_with_scripts >"$STATE/packages"
  while IFS='	' read -r folder name; do
    is_named "$name" || (cd "$folder" && install_scripts) </dev/null ||
      problem "The install script of $name failed. If it needs a network, name the package in build.scripts."
  done <"$STATE/packages"
fi

own() {
  timeout 15m "$program" "$@" || problem "\`$program $*\` failed without a network."
}
if [ "$kind" != berry ]; then
  if [ -f binding.gyp ] || has_script install; then
    (install_scripts) || problem "The project's install script failed without a network."
  elif has_script postinstall; then
    own run postinstall
  fi
  case $kind in
    pnpm) [ ! -f pnpm-workspace.yaml ] || own --recursive --if-present run prepare ;;
    *) ! grep -q '"workspaces"' package.json || (program=npm && own run prepare --workspaces --if-present) ;;
  esac
  if has_script prepare && [ "$build" != prepare ]; then own run prepare; fi
fi
[ -z "$build" ] || own run "$build"

ignored | comm -13 "$STATE/before" - | while IFS= read -r path; do printf '%s\n' "$PWD/$path"; done | seed "node-$slug"
