# Every target first installs what it needs and the machine lacks (scripts/setup).

# A Rust that scripts/setup has just installed is not yet on the caller's PATH. Make looks a simple command up in that
# old PATH, hence `env`.
export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
CARGO := env cargo

RELEASE := target/release/dimstream
BENCH ?= $(RELEASE) streams flink $(RELEASE)
FAULTS ?= 500
# Most tests wait on servers, so there are more of them at once than a small machine has cores.
TEST_THREADS ?= 4
SHELL_SCRIPTS = $(shell grep -rIlE '(env |shell=)bash$$' .ci benches scripts)
PYTHON = $(shell scripts/fetch-python)
PYTHON_SCRIPTS = $(shell find benches scripts tests -name '*.py')
RUFF_OPTIONS := --config tests/python/ruff.toml --no-cache
WITH_LINTERS = PATH="$(shell scripts/fetch-tools linters):$$PATH"

.PHONY: build demo test chaos test-install lint lint-python lint-page lint-packaging schemas bench bench-files bench-sink

build:
	@scripts/setup build
	$(CARGO) build --locked --release

# The debug build, which `make test` then reuses.
demo:
	@scripts/setup build
	$(CARGO) run --locked -- demo

test:
	@scripts/setup build java test
	$(CARGO) test --locked --all-features -- --test-threads $(TEST_THREADS)

# The long forms of the chaos and liveness tests, and the proof that the checker can fail. `make test` has the short forms.
chaos:
	@scripts/setup build java test
	CHAOS_FAULTS=$(FAULTS) $(CARGO) test --locked --all-features --test faults -- --nocapture chaos unfenced
	TROUBLE_SECONDS=130 $(CARGO) test --locked --all-features --test integration liveness

# Installs from the crate's archive, which has no file outside src/, and runs the demo away from the checkout.
test-install:
	@scripts/setup build
	rm -rf target/package
	$(CARGO) package --locked --no-verify --allow-dirty
	tar -xzf target/package/*.crate -C target/package
	$(CARGO) install --locked --debug --path target/package/dimstream-*/ --root target/package --target-dir target
	cd / && $(CURDIR)/target/package/bin/dimstream demo

lint: lint-python lint-page lint-packaging
	@scripts/setup build java lint
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets --all-features -- -D warnings
	shellcheck --external-sources $(SHELL_SCRIPTS)
	benches/yardstick/yardstick --lint

lint-python:
	@scripts/setup lint
	$(PYTHON) -m ruff format $(RUFF_OPTIONS) --check $(PYTHON_SCRIPTS)
	$(PYTHON) -m ruff check $(RUFF_OPTIONS) $(PYTHON_SCRIPTS)
	$(PYTHON) -m mypy --strict --cache-dir target/mypy $(PYTHON_SCRIPTS)

lint-page:
	@scripts/setup lint
	cd src/http/page && $(WITH_LINTERS) biome ci --error-on-warnings .
	$(WITH_LINTERS) tsc --project src/http/page

lint-packaging:
	@scripts/setup lint
	$(WITH_LINTERS) actionlint .github/workflows/*.yaml
	$(WITH_LINTERS) docker-compose config --quiet

schemas:
	@scripts/setup build
	$(CARGO) build --locked
	target/debug/dimstream schema > schemas/config.schema.json
	target/debug/dimstream schema --markdown > docs/config.md
	target/debug/dimstream schema --config config/avro.yaml --output key > schemas/customer-key.avsc
	target/debug/dimstream schema --config config/avro.yaml --output value > schemas/customer-value.avsc

# BENCH holds the yardstick's arguments: make bench BENCH='--scale 0.25 target/release/dimstream'
bench: build
	@scripts/setup java
	benches/yardstick/yardstick $(BENCH)

bench-files: build
	@scripts/setup lint
	python3 benches/files/compare.py $(RELEASE)

# The benchmark only drives the release binary, so a debug build of it will do.
bench-sink: build
	@scripts/setup java test
	$(CARGO) bench --locked --all-features --profile dev --bench sink -- $(RELEASE)
