CARGO ?= cargo
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)

# Every cargo call says --workspace, so that features are the same and nothing is built twice.

.PHONY: dist help demo build test test-contracts test-llm fuzz lint
.PHONY: test-kubernetes

help:
	@echo 'make demo            see a request become a pull request (ARGS go to airlock try)'
	@echo 'make test            run every test that this machine can'
	@echo 'make test-contracts  check against samples of GitHub, found in AIRLOCK_CONTRACTS'
	@echo 'make test-compose    follow docs/compose.md with real containers'
	@echo 'make test-chaos      kill services under load, and count the damage (SEED, TASKS)'
	@echo 'make test-llm        check the model clients, and a whole run, against a real llama.cpp server'
	@echo 'make test-kubernetes install the chart in the test cluster that KUBECONFIG and NODE_IP name'
	@echo 'make fuzz            fuzz each parser, or TARGET, for SECONDS (60)'
	@echo 'make lint            rustfmt, clippy, buf and shellcheck'
	@echo 'make dist            build an archive of the programs'

build:
	$(CARGO) build --workspace

demo:
	@scripts/setup demo
	$(CARGO) build --workspace
	@$(TARGET_DIR)/debug/airlock try $(ARGS)

test: export AIRLOCK_TEST_LEFT_OUT = $(abspath $(TARGET_DIR))/left-out
test:
	@scripts/setup test
	$(CARGO) build --workspace
	@: > "$$AIRLOCK_TEST_LEFT_OUT"
	$(CARGO) test --workspace --no-fail-fast
	@if [ -s "$$AIRLOCK_TEST_LEFT_OUT" ]; then \
	    echo 'Left out, for want of Docker or of a working bubblewrap:'; \
	    sort -u "$$AIRLOCK_TEST_LEFT_OUT" | sed 's/^/  /'; \
	    [ "$$CI" != true ]; \
	else echo 'No test was left out.'; fi

AIRLOCK_CONTRACTS ?= ../shared/contracts/data
test-contracts: build
	AIRLOCK_CONTRACTS="$(abspath $(AIRLOCK_CONTRACTS))" $(CARGO) test --workspace --no-fail-fast --test contracts

.PHONY: test-compose
test-compose: build
	$(CARGO) test --workspace --test compose --no-run
	scripts/compose-testbed $(TARGET_DIR)/debug $(CARGO) test --workspace --test compose

.PHONY: test-chaos
test-chaos: build
	SEED="$(SEED)" TASKS="$(TASKS)" $(CARGO) test --workspace --test chaos -- --nocapture

test-llm: export AIRLOCK_TINY_MODEL ?= $(abspath ../shared/tools/tiny-model)
test-llm:
	scripts/llm-server $(CARGO) test --workspace --test llama -- --test-threads 1

# The cluster needs the images airlock:latest and airlock-sandbox:base. See docs/kubernetes.md.
test-kubernetes: build
	helm lint --strict deploy/helm/airlock --set image.name=airlock,config=text,ingress.enabled=true \
	    --set ingress.host=host,nats.url=tls://nats,postgres.url=postgres://db?sslmode=verify-full
	$(CARGO) test --workspace --test kubernetes -- --nocapture

fuzz:
	@scripts/fuzz $(or $(SECONDS),60) $(TARGET)

lint:
	@scripts/setup lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) clippy --workspace --test '*' -- -D warnings
	scripts/buf lint proto
	git grep -lzE '^#!.*[/ ](ba)?sh$$' -- ':!*.rs' ':!*.md' | xargs -0 shellcheck

dist:
	@scripts/setup build
	$(CARGO) build --workspace --release --locked
	@scripts/dist $(TARGET_DIR)/release $(TARGET_DIR)/dist
