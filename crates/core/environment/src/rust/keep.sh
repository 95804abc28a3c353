#!/bin/sh
# CRATES FOLDER...: keeps the target folder without the repository's own crates. Each task has
# another version of those, and must never test this one.
crates=$1
shift
clean() (
  cd "$1" && shift && printf -- '--package=%s\n' "$@" | xargs cargo clean --quiet 2>/dev/null
)

[ -d "$STATE/target" ] || exit 0
mv "$STATE/target" "$STATE/target.whole"
cp -al "$STATE/target.whole" "$STATE/target"
for folder; do
  # All at once fails if one of them is not in this workspace.
  # shellcheck disable=SC2086 # They are plain words.
  clean "$folder" $crates || for crate in $crates; do clean "$folder" "$crate" || true; done
done
echo "$STATE/target" | seed rust
rm -rf "$STATE/target"
mv "$STATE/target.whole" "$STATE/target"
