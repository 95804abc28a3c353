#!/bin/sh
# FOLDER...: compiles each module with its tests, and keeps the build cache.
for folder; do
  (cd "$folder" && go test -exec true ./...) || problem "Some of the Go packages in $folder do not compile."
done
mkdir -p "$STATE/go-build"
echo "$STATE/go-build" | seed go
