CARGO ?= cargo
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)

# Each test target builds the whole workspace with its tests, so that all of them use the same
# features of each dependency and nothing is built twice.
TEST := $(CARGO) test --workspace --locked --no-fail-fast

.PHONY: help demo build test test-contracts test-chaos test-upgrade test-controls test-llm test-toolchains test-compose test-kubernetes bench fuzz lint dist

help:
	@echo 'make demo             see a request become a pull request (ARGS go to airlock try)'
	@echo 'make test             run every test that this machine can'
	@echo 'make test-contracts   check against samples of GitHub, found in AIRLOCK_CONTRACTS'
	@echo 'make test-chaos       kill services under load, and count the damage (SEED, TASKS)'
	@echo 'make test-upgrade     finish the recorded work of the last release with the services of today'
	@echo 'make test-controls    take guards away, and see the tests notice (ONLY names invariants)'
	@echo 'make test-llm         check the model clients, and a whole run, against llama.cpp'
	@echo 'make test-toolchains  mend planted bugs in real Python and Rust projects, in Docker'
	@echo 'make test-compose     follow docs/compose.md with real containers'
	@echo 'make test-kubernetes  install the chart in the test cluster that KUBECONFIG and NODE_IP name'
	@echo 'make bench            measure against peers, in a release build (ONLY names scenarios)'
	@echo 'make fuzz             fuzz each parser, or TARGET, for SECONDS (60)'
	@echo 'make lint             rustfmt, clippy, buf, ruff, mypy and shellcheck'
	@echo 'make dist             build an archive of the programs'

demo:
	@scripts/setup demo
	$(CARGO) build --workspace --locked
	@$(TARGET_DIR)/debug/airlock try $(ARGS)

build:
	@scripts/setup test
	$(CARGO) build --workspace --locked --bins --tests

test: export AIRLOCK_TEST_LEFT_OUT = $(abspath $(TARGET_DIR))/left-out
test: build
	@: > "$$AIRLOCK_TEST_LEFT_OUT"
	$(TEST)
	@if [ -s "$$AIRLOCK_TEST_LEFT_OUT" ]; then \
	    echo 'Left out, for want of Docker or of a working bubblewrap:'; \
	    sort -u "$$AIRLOCK_TEST_LEFT_OUT" | sed 's/^/  /'; \
	    [ "$$CI" != true ]; \
	else echo 'No test was left out.'; fi

AIRLOCK_CONTRACTS ?= ../shared/contracts/data
test-contracts: build
	AIRLOCK_CONTRACTS="$(abspath $(AIRLOCK_CONTRACTS))" $(TEST) --test contracts

test-chaos: build
	SEED="$(SEED)" TASKS="$(TASKS)" $(TEST) --test chaos -- --nocapture

test-upgrade: build
	$(TEST) --test upgrade

test-controls:
	@scripts/setup test
	python3 tests/controls/run.py $(ONLY)

test-llm: export AIRLOCK_TINY_MODEL ?= $(abspath tests/fixed-model/make.py)
test-llm: build
	$(TEST) --test llama --no-run
	scripts/llm-server $(TEST) --test llama -- --test-threads 1

test-toolchains: export AIRLOCK_SAMPLES = $(abspath $(TARGET_DIR))/samples
test-toolchains: build
	scripts/toolchain-samples "$$AIRLOCK_SAMPLES"
	$(TEST) --test toolchains

test-compose: build
	$(TEST) --test compose --no-run
	scripts/compose-testbed $(TARGET_DIR)/debug $(TEST) --test compose

# The cluster needs the images airlock:latest and airlock-sandbox:base. See docs/kubernetes.md.
test-kubernetes:
	helm lint --strict deploy/helm/airlock --set image.name=airlock,config=text,ingress.enabled=true \
	    --set ingress.host=host,nats.url=tls://nats,postgres.url=postgres://db?sslmode=verify-full
	$(TEST) --test kubernetes -- --nocapture

bench:
	@scripts/setup test
	$(CARGO) build --workspace --locked --release
	scripts/bench $(ONLY)

fuzz:
	@scripts/fuzz $(or $(SECONDS),60) $(TARGET)

lint:
	@scripts/setup lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --locked --all-targets --test '*' -- -D warnings
	@# The programs as `cargo install` builds them. Naming a test keeps the features as they are above.
	$(CARGO) clippy --workspace --locked --features airlock/programs --bins --test e2e -- -D warnings
	scripts/buf lint proto
	scripts/lint-python
	python3 tests/controls/run.py --check
	git grep -lzE '^#!.*[/ ](ba)?sh$$' -- ':!*.rs' ':!*.md' | xargs -0 shellcheck

dist:
	@scripts/setup build
	$(CARGO) build --workspace --locked --release
	@scripts/dist $(TARGET_DIR)/release $(TARGET_DIR)/dist
