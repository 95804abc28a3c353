# One image for the six services and the `airlock` command. deploy/build-image builds it, with a
# folder of binaries as the context.
FROM debian:trixie-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin airlock \
 && install --directory --mode 1777 /var/cache/airlock /var/lib/airlock

COPY airlock* /usr/local/bin/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
CMD ["airlock", "--help"]
