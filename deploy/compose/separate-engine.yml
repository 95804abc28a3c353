# Runs the sandboxes on another machine's Docker engine, over TLS. In .env:
#   COMPOSE_FILE=docker-compose.yml:deploy/compose/separate-engine.yml
#   AIRLOCK_ENGINE=sandboxes.example.com:2376
services:
  sandbox-runner:
    environment:
      AIRLOCK_SANDBOX__DOCKER_HOST: https://${AIRLOCK_ENGINE:?set it to the host and port of the engine}
      # Holds ca.pem, cert.pem and key.pem.
      DOCKER_CERT_PATH: /airlock/secrets/sandbox-runner/engine
    depends_on: !override
      migrate: { condition: service_completed_successfully }
      nats: { condition: service_healthy }
    dns: !reset []
    networks: [engine]

  # Nothing here needs this host's socket.
  engine-proxy:
    profiles: [unused]

networks:
  engine:
