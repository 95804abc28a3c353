#!/bin/sh
# CRATES FOLDER...: keeps the target folder without the repository's own crates. Each task has
# another version of those, and must never test this one.
crates=$1
shift
[ -d "$STATE/target" ] || exit 0
mv "$STATE/target" "$STATE/target.whole"
cp -al "$STATE/target.whole" "$STATE/target"
for folder; do
  for crate in $crates; do
    (cd "$folder" && cargo clean --quiet --package "$crate" 2>/dev/null) || true
  done
done
echo "$STATE/target" | seed rust
rm -rf "$STATE/target"
mv "$STATE/target.whole" "$STATE/target"
