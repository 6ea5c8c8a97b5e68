TARGET = $(or $(CARGO_TARGET_DIR),target)
BIN = $(TARGET)/debug
# With --workspace every target uses the same build of each dependency.
BUILD = cargo build --workspace --bin cassmaskd --bin cassmaskctl

.PHONY: demo playground test bench soak deb generate

demo:
	$(BUILD) --bin demo
	$(BIN)/demo

playground:
	$(BUILD) --bin demo
	$(BIN)/demo --stay

# Most tests wait on a node, so there are more threads than cores.
test:
	cargo test --workspace -- --test-threads=5

# `make bench ONLY="race denylist"` runs some parts.
bench:
	$(BUILD) --release --bin bench
	$(TARGET)/release/bench $(ONLY)

KILLS = 200
SEED = 1
soak:
	$(BUILD) --bin soak
	$(BIN)/soak $(KILLS) $(SEED)

deb:
	cargo build --release --locked
	packaging/build-deb $(TARGET)/release target/debian

generate:
	$(BUILD)
	$(BIN)/cassmaskd --print openrpc > schemas/openrpc.json
	$(BIN)/cassmaskd --print config-schema > schemas/config.json
	$(BIN)/cassmaskd --print ruleset-schema > schemas/ruleset.json
	$(BIN)/cassmaskd --print configuration > docs/configuration.md
	$(BIN)/cassmaskd --print masks > docs/masks.md
	$(BIN)/cassmaskctl manual markdown > docs/cassmaskctl.md
