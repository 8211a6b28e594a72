# make fuzz [SECONDS=600] [ONLY="npy trs"]   runs each libFuzzer target in tests/fuzz under sanitizers
# make fuzz RUNS=20000                       a fixed number of inputs from a fixed seed, in place of a time
# A target NAME.c starts from the files in tests/fuzz/seeds/NAME. Findings are left in build/fuzz.

SECONDS ?= 60
FUZZ_TARGETS := $(or $(ONLY),$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_FOLDERS ?= lib stages orchestrator
FUZZ_LIMIT = $(if $(RUNS),-runs=$(RUNS) -seed=1,-max_total_time=$(SECONDS))
SEEDS_pipeline := examples

.PHONY: fuzz fuzz-runs
fuzz:
	@scripts/need-packages build fuzz
	@$(MAKE) BUILD=build/fuzz CC=clang SANITIZE=1 STRICT= CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' fuzz-runs

fuzz-runs: $(FUZZ_TARGETS:%=fuzz-run-%)

fuzz-run-%: $(BUILD)/tests/fuzz/%
	@$(if $(RUNS),rm -rf $<.corpus &&) mkdir -p $<.corpus
	@$< $(FUZZ_LIMIT) -timeout=60 -artifact_prefix=$(BUILD)/$*- $<.corpus $(wildcard tests/fuzz/seeds/$*) $(SEEDS_$*) \
	    2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "  fuzz $*: $$(tail -n 1 $<.log)"

$(BUILD)/libfuzzed.a: $(call objects_of,$(filter-out %/main.c,$(call sources_in,$(FUZZ_FOLDERS)))) $(GENERATED:.c=.o)
	$(call step,ar) rm -f $@ && $(AR) rcsT $@ $^

$(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c)): %: %.o $(BUILD)/libfuzzed.a
	$(call step,link) $(LINK) -fsanitize=fuzzer $^ $(LIBRARY_LINKS) -o $@
