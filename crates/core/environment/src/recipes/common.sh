#!/bin/sh
# shellcheck disable=SC2034 # The recipes use them.
# Stands in front of every recipe.
set -eu
TOOLS=/opt/airlock/tools DEPS=/opt/airlock/deps WARM=/opt/airlock/warm STATE=/tmp/airlock
mkdir -p "$STATE"
# Only the end of a step's output is kept, so the report comes last.
export AIRLOCK_REPORT="$STATE/report.$$"
: >"$AIRLOCK_REPORT"
trap 'cat "$AIRLOCK_REPORT"; rm -f "$AIRLOCK_REPORT"' EXIT

# Tells people and the model of something that went wrong, without failing the step.
problem() {
  printf 'airlock-problem: %s\n' "$*" >>"$AIRLOCK_REPORT"
}

# installed PROGRAM VERSION
installed() {
  printf 'airlock-installed: %s\n' "$*" >>"$AIRLOCK_REPORT"
}

# seed NAME: keeps the absolute paths on stdin in the warm layer, with their exact times.
seed() {
  sed 's|^/||' | tar --create --format=posix --directory / --verbatim-files-from --files-from - --file "$WARM/$1.tar"
}

# unseed NAME: puts them back, where they can be written.
unseed() {
  [ ! -f "$WARM/$1.tar" ] || tar --extract --skip-old-files --directory / --file "$WARM/$1.tar"
}

