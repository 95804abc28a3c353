#!/bin/sh
# PROXIES: stands in front of each Go recipe that downloads. `default` is Go's own list.
proxies=$1
shift
# A `toolchain` line would have Go download another Go and run it.
export GOTOOLCHAIN=local GOENV=off GOFLAGS=-modcacherw GOMODCACHE="$DEPS/go" GOCACHE="$STATE/go-build"
case $proxies in
  *default) GOPROXY=${proxies%default}$(cd / && go env GOPROXY) ;;
  *) GOPROXY=$proxies ;;
esac
export GOPROXY
# The public checksum database must not hear of private modules. `go.sum` still applies.
[ "$proxies" = default ] || export GOSUMDB=off

