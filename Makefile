TESTS = cargo run --quiet --package cassmask-tests
BIN = $(or $(CARGO_TARGET_DIR),target)/debug

.PHONY: demo playground test bench soak deb generate

demo:
	$(TESTS) --bin demo

playground:
	$(TESTS) --bin demo -- --stay

# Most tests wait on a node, so there are more threads than cores.
test:
	cargo test --workspace -- --test-threads=4

# `make bench ONLY="race denylist"` runs some parts.
bench:
	$(TESTS) --release --bin bench -- $(ONLY)

KILLS = 200
SEED = 1
soak:
	$(TESTS) --bin soak -- $(KILLS) $(SEED)

deb:
	cargo build --release --locked
	packaging/build-deb $(or $(CARGO_TARGET_DIR),target)/release target/debian

generate:
	cargo build --quiet
	$(BIN)/cassmaskd --print openrpc > schemas/openrpc.json
	$(BIN)/cassmaskd --print config-schema > schemas/config.json
	$(BIN)/cassmaskd --print ruleset-schema > schemas/ruleset.json
	$(BIN)/cassmaskd --print configuration > docs/configuration.md
	$(BIN)/cassmaskd --print masks > docs/masks.md
	$(BIN)/cassmaskctl manual markdown > docs/cassmaskctl.md
