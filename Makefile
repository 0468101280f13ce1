# Every target installs what it needs first. Tools that are not yours go to ~/.cache/sluice.

SHELL := bash
TOOLS := . scripts/toolchain.sh &&

EXAMPLE ?= desk
PORT ?= 8787
STATE ?= .state/serve
VARS ?= $(wildcard .dev.vars)
TESTS ?= tests/**/*.test.ts
FUZZ_SECONDS ?= 600
ENV = production

.PHONY: bench dev build serve package deploy test lint unit e2e soak fuzz format
.NOTPARALLEL:

# The gateway in front of an example back end, with its policy loaded and a key minted.
dev:
	@scripts/build-worker quick
	@$(TOOLS) exec node scripts/dev.ts --example "$(EXAMPLE)" --port "$(PORT)"

# The Worker in build/ and the command in target/release/sluice.
build:
	scripts/build-worker
	$(TOOLS) cargo build --locked --release --package sluice-cli

# The release build alone on 127.0.0.1. VARS is a dotenv file; STATE outlives the process.
serve:
	@scripts/build-worker
	@$(TOOLS) exec node scripts/serve.ts --port "$(PORT)" --state "$(STATE)" --vars "$(VARS)"

# Every figure in docs/speed.md. SECTIONS chooses among them, and can add `peers`.
bench: build
	$(TOOLS) node bench/run.ts $(SECTIONS)

# The npm package, as dist/sluice-gateway-VERSION.tgz. Packing runs scripts/ship/prepare, which builds it.
package:
	mkdir -p dist
	$(TOOLS) npm pack --pack-destination dist

# To your Cloudflare account; ENV=staging for staging. Safe to repeat.
deploy:
	scripts/build-worker
	$(TOOLS) node scripts/ship/main.ts deploy --env "$(ENV)"

test: lint unit e2e

lint:
	$(TOOLS) cargo fmt --all --check
	$(TOOLS) cargo clippy --locked --workspace --exclude sluice-worker --all-targets -- --deny warnings
	$(TOOLS) cargo clippy --locked --target wasm32-unknown-unknown -- --deny warnings
	$(TOOLS) cp Cargo.lock fuzz/ && cd fuzz && cargo fmt --check && cargo clippy --no-default-features --target-dir ../target -- --deny warnings
	$(TOOLS) biome ci --error-on-warnings
	$(TOOLS) tsc --project . && tsc --project examples

unit:
	$(TOOLS) cargo test --locked --workspace --exclude sluice-worker

# Through /mcp on workerd, the conformance suite included. These tests mostly wait, so several files run at once.
e2e:
	scripts/setup-tests
	scripts/build-worker quick
	$(TOOLS) cargo build --locked --package sluice-cli
	$(TOOLS) node --test --test-concurrency=3 --test-timeout=180000 --test-reporter=spec "$(TESTS)"

# The long runs: more simulated histories, over 100 kills under load, and the isolate's memory.
soak:
	$(TOOLS) SIMULATION_SEEDS=3000 cargo test --locked --package sluice-gate --test simulation
	scripts/build-worker quick
	$(TOOLS) SOAK=1 node --test --test-concurrency=1 --test-reporter=spec tests/faults/kills.test.ts tests/faults/memory.soak.ts

# Each fuzz target in turn, or those in TARGETS. It needs a C++ compiler.
fuzz:
	fuzz/run $(FUZZ_SECONDS) $(TARGETS)

format:
	$(TOOLS) cargo fmt --all && cargo fmt --manifest-path fuzz/Cargo.toml && biome check --write
