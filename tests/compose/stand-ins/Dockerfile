# Stands in for both postgres:17 and nats:2.10-alpine where they cannot be pulled. It behaves like
# them only as far as docker-compose.yml relies on them.
FROM debian:trixie-slim

RUN mkdir -p /etc/postgresql-common \
 && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      --option Dpkg::Options::=--force-confold libnss-wrapper nats-server netcat-openbsd postgresql-17 \
 && rm -rf /var/lib/apt/lists/* \
 && install --directory --owner postgres --mode 1777 /var/lib/postgresql/data

RUN install --directory --owner postgres --mode 3777 /var/run/postgresql

ENV PATH=/usr/lib/postgresql/17/bin:/usr/local/bin:/usr/sbin:/usr/bin
COPY entrypoint /usr/local/bin/
ENTRYPOINT ["entrypoint"]
STOPSIGNAL SIGINT
