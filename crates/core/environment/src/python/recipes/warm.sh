#!/bin/sh
# shellcheck disable=SC2154 # venv.sh sets them.
# DIGEST KIND:FOLDER...: builds the source archives and the project, and keeps what that leaves.
shift
untracked() {
  git -C /workspace -c core.quotePath=false ls-files --others | sort
}
untracked >/tmp/untracked
status=0

for source in "$fetched"/sources/*/; do
  [ -d "$source" ] || continue
  # A build writes into its folder.
  rm -rf /tmp/source && cp -R "$source/source" /tmp/source && chmod -R u+w /tmp/source
  install "$source/wheels" "/tmp/source/$(cat "$source/subdirectory")" >/tmp/build.log 2>&1 ||
    problem "$(basename "$source") does not build from its source: $(grep -i 'error' /tmp/build.log | tail -n 2 | tr -s ' \n' ' ')"
done
rm -rf /tmp/source

for package; do
  install_own "$package" || status=1
done
stamp "$@" >"$venv/stamp"
{
  echo "$venv"
  untracked | comm -13 /tmp/untracked - | sed 's|^|/workspace/|'
} | seed "python-$slug"
exit "$status"
