#!/bin/sh
# MODULE VERSION
# Only from a proxy: without one, the module's name would be a host to visit.
export GOMODCACHE="$STATE/go" GOPROXY="${GOPROXY%[,|]direct}"

go get "$1@$2"
# With no package at its top, go.sum would lack what the packages below need.
go list "$1" >/dev/null 2>&1 || go get "$1/...@$2"

# No source is here to import it, so Go took it for an indirect dependency.
module=$(go list -f '{{.Module.Path}}' "$1" 2>/dev/null) || module=$1
pattern=$(printf %s "$module" | sed 's/[.]/\\./g')
sed -i -E "s#^((require)?[[:space:]]+$pattern [^ ]+) // indirect#\\1#" go.mod
