# make          build/sidestream          make test     unit and end-to-end tests
# make run      run pipeline.yaml         make bench    time it beside its peers
# make lint     formatter, linters, types make format   rewrite the sources in the house style
# make install, deb, wheel                 make reproduce  both papers beside their figures

VERSION := 0.2.0
BUILD ?= build
TEST_ENV ?= build/test-env
BENCH_ENV ?= build/bench-env
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS := $(shell nproc)
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(JOBS))

.PHONY: all run test bench lint format clean
.DELETE_ON_ERROR:

# The packages must be there before pkg-config is asked about them, so these goals install them and then
# run make again.
all:
	@scripts/need-packages build
	@$(MAKE) binary

run: all
	$(BUILD)/sidestream run pipeline.yaml

test:
	@scripts/need-packages build test
	@$(MAKE) binary unit-programs $(TEST_ENV)/ready
	@$(MAKE) unit
	@$(MAKE) e2e

bench:
	@scripts/need-packages build bench
	@$(MAKE) binary bench-programs $(BENCH_ENV)/ready
	SIDESTREAM_BUILD=$(abspath $(BUILD)) $(BENCH_ENV)/bin/python -m bench $(ONLY)

lint:
	@scripts/need-packages build test lint
	@$(MAKE) lint-format lint-python lint-layers lint-c

clean:
	rm -rf build runs

include make/compile.mk make/page.mk make/check.mk make/install.mk make/client.mk make/fuzz.mk make/cluster.mk make/reproduce.mk
