#!/bin/sh
# The examiner's hands in a sandbox. A tool's output is cut and cleaned for a model to read, so what
# must arrive whole is sent in numbered lines of Base64, each marked with an `@`.
set -eu
here=$(dirname "$0")
verb=$1
shift

java_reports() {
  find . \( -path '*/surefire-reports/TEST-*.xml' -o -path '*/failsafe-reports/TEST-*.xml' \) "$1" 2>/dev/null || true
}

case $verb in
apply)
  git apply --whitespace=nowarn
  ;;
# PATTERN: the installed files with such a path that have every line on stdin.
installed)
  cat >"$here/lines"
  find /opt /usr/lib /usr/local /tmp -type f -path "$1" 2>/dev/null | while read -r file; do
    while read -r line; do
      grep -qF -e "$line" "$file" || continue 2
    done <"$here/lines"
    echo "@$file"
  done
  ;;
# REPORT PROGRAM...
test)
  rm -f "$1" "$here/status"
  java_reports -delete
  shift
  # Python would take a file of the same size, written in the same second, for unchanged.
  export PYTHONDONTWRITEBYTECODE=1
  status=0
  "$@" >"$here/output" 2>&1 </dev/null || status=$?
  echo "$status" >"$here/status"
  ;;
# REPORT MAX_BYTES: packs the status, the output and each report, with a NUL between them.
pack)
  {
    cat "$here/status" 2>/dev/null || true
    printf '\0'
    tail -c "$2" "$here/output" | tr -d '\0'
    { echo "$1" && java_reports -print; } | while read -r report; do
      [ ! -f "$report" ] || { printf '\0' && head -c "$2" "$report" | tr -d '\0'; }
    done
  } | gzip | base64 | awk '{ print "@" NR " " $0 }' >"$here/packed"
  echo "@$(wc -l <"$here/packed")"
  ;;
# FIRST LAST
send)
  sed -n "$1,$2p" "$here/packed"
  ;;
esac
