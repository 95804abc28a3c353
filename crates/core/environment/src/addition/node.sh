#!/bin/sh
# shellcheck disable=SC2154
# PACKAGE@VERSION MEMBER GROUP
package=$1 member=$2 group=$3

# A lock file that does not name the operator's mirror must not start to.
hides_mirror=false
if [ -n "$mirror" ] && [ -n "$lock" ] && ! grep -qsF "${mirror%/}" "$lock" .npmrc .yarnrc .yarnrc.yml; then
  hides_mirror=true
  cp "$lock" "$STATE/original"
  if [ "$kind" = yarn ]; then
    replace "$yarn_default" "$mirror" "$lock"
    replace "$npm_default" "$mirror" "$lock"
  fi
  cp "$lock" "$STATE/mirrored"
fi

set -- "$package"
[ -z "$group" ] || set -- "$@" -D
# With no lock file, only the manifest can hold the approved version.
[ -n "$lock" ] || set -- "$@" -E
case $kind in
  npm)
    [ "$member" = . ] || set -- "$@" --workspace "./$member"
    online install "$@" --package-lock --package-lock-only --ignore-scripts
    ;;
  pnpm)
    (cd "$member" && online add "$@" --lockfile-only --ignore-scripts --config.ignore-pnpmfile=true --config.ignore-workspace-root-check=true)
    ;;
  yarn) (cd "$member" && online add "$@" --ignore-scripts --ignore-engines --non-interactive --ignore-workspace-root-check) ;;
  berry)
    [ -n "$lock" ] || : >yarn.lock
    (cd "$member" && online add "$@" --mode=update-lockfile)
    ;;
esac

$hides_mirror || exit 0
node -e 'const fs = require("fs"), [lock, original, mirrored, mirror, usual] = process.argv.slice(1);
  const lines = (file) => fs.readFileSync(file, "utf8").split("\n"), before = lines(original);
  const known = new Map(lines(mirrored).map((line, at) => [line, before[at]]));
  fs.writeFileSync(lock, lines(lock).map((line) => known.get(line) || line.split(mirror).join(usual)).join("\n"))' \
  "$lock" "$STATE/original" "$STATE/mirrored" "$mirror" "${yarn_default:-$npm_default}"
