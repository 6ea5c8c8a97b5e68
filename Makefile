TARGET = $(or $(CARGO_TARGET_DIR),target)
BIN = $(TARGET)/debug
# With --workspace every target uses the same build of each dependency.
BUILD = cargo build --workspace --bin cassmaskd --bin cassmaskctl --bin cassmask

.PHONY: demo playground test deny bench soak deb generate

demo:
	$(BUILD) --bin demo
	$(BIN)/demo

playground:
	$(BUILD) --bin demo
	$(BIN)/demo --stay

# Most tests wait on a node, so there are more threads than cores.
test:
	cargo test --workspace -- --test-threads=5

# Checks the dependencies against deny.toml. Advisories are left out, since they need the network.
deny:
	.ci/cargo-deny --workspace --locked check licenses bans sources

# `make bench ONLY="race denylist"` runs some parts.
bench:
	$(BUILD) --release --bin bench
	$(TARGET)/release/bench $(ONLY)

KILLS = 200
SEED = 1
soak:
	$(BUILD) --bin soak
	$(BIN)/soak $(KILLS) $(SEED)

# If Rust was installed just now, it is not on the PATH yet.
deb:
	.ci/install build
	PATH="$$PATH:$$HOME/.cargo/bin" cargo build --release --locked
	packaging/build-deb $(TARGET)/release target/debian

# Rewrites the files that the programs generate. A test fails when one is out of date.
generate:
	$(BUILD)
	$(BIN)/cassmaskd --print openrpc > schemas/openrpc.json
	$(BIN)/cassmaskd --print config-schema > schemas/config.json
	$(BIN)/cassmaskd --print ruleset-schema > schemas/ruleset.json
	$(BIN)/cassmaskd --print configuration > docs/configuration.md
	$(BIN)/cassmaskd --print masks > docs/masks.md
	$(BIN)/cassmaskctl manual markdown > docs/cassmaskctl.md
