# The long forms of two checks: one server under mixed guests, and the seeded loops in tests/fuzz.
RUNS ?= 1000000
FUZZ ?= 100
SEED ?= $(shell date +%s)000

.PHONY: endurance fuzz

endurance: wasm-target
	ENDURANCE_RUNS=$(RUNS) cargo bench --locked --bench bench -- endurance

fuzz: wasm-target
	REMIT_FUZZ=$(FUZZ) REMIT_FUZZ_SEED=$(SEED) cargo test --locked -- fuzz::
