TARGET = $(or $(CARGO_TARGET_DIR),target)
BIN = $(TARGET)/debug
# With --workspace every target uses the same build of each dependency.
BUILD = cargo build --workspace --bin cassmaskd --bin cassmaskctl --bin cassmask

.PHONY: demo playground test deny bench soak scale deb rpm image shipped generate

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

# KILLS counts faults of every kind. An odd seed takes Cassandra 5.0, and an even one 4.1.
KILLS = 200
SEED = 1
soak:
	$(BUILD) --release
	$(BUILD) --bin soak
	CASSMASK_PROGRAMS=$(abspath $(TARGET)/release) $(BIN)/soak $(KILLS) $(SEED)

scale:
	$(BUILD) --bin scale
	$(BIN)/scale

# Usage: $(call package,KIND,OUTPUT_FOLDER)
package = .ci/install $1 && programs=$$(packaging/build-programs) && packaging/build-$1 "$$programs" target/$2

deb:
	$(call package,deb,debian)

rpm:
	$(call package,rpm,rpm)

image:
	$(call package,image,image)

# `make shipped ONLY="deb kubernetes"` runs some parts.
shipped: deb rpm image
	.ci/install shipped
	$(BUILD) --bin shipped
	$(BIN)/shipped $(ONLY)

# Rewrites the files that the programs generate. A test fails when one is out of date.
generate:
	$(BUILD)
	$(BIN)/cassmaskd --print openrpc > schemas/openrpc.json
	$(BIN)/cassmaskd --print config-schema > schemas/config.json
	$(BIN)/cassmaskd --print ruleset-schema > schemas/ruleset.json
	$(BIN)/cassmaskd --print configuration > docs/configuration.md
	$(BIN)/cassmaskd --print masks > docs/masks.md
	$(BIN)/cassmaskctl manual markdown > docs/cassmaskctl.md
