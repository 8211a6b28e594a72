# Tests, linters and the Python environments that they run in.

C_FILES := $(sort $(shell find lib stages orchestrator tests bench -name '*.[ch]' 2>/dev/null))
TYPED_PYTHON := $(wildcard bench python/src scripts/*.py reproduce)

.PHONY: unit e2e lint-format lint-python lint-layers lint-c

# A marker that holds the list, so that only a changed list installs anything.
$(TEST_ENV)/ready: tests/requirements.txt
	@cmp -s $< $@ || { $(install_python); }
$(BENCH_ENV)/ready: bench/requirements.txt
	@cmp -s $< $@ || { $(install_python); }
install_python = echo 'Installing the Python packages of $< into $(@D)' && $(PYTHON) -m venv $(@D) && \
                 $(@D)/bin/pip install -q -r $< && cp $< $@

unit: $(UNIT_PROGRAMS)
	@for program in $^; do $$program || exit; done

e2e: $(BUILD)/sidestream $(TEST_ENV)/ready
	SIDESTREAM_BUILD=$(abspath $(BUILD)) $(TEST_ENV)/bin/pytest -q -n $(JOBS) $(ONLY)

format: $(TEST_ENV)/ready
	clang-format -i $(C_FILES)
	$(TEST_ENV)/bin/ruff format -q .

lint-format: $(TEST_ENV)/ready
	@clang-format --dry-run -Werror $(C_FILES)
	$(TEST_ENV)/bin/ruff format --check .

lint-python: $(TEST_ENV)/ready
	$(TEST_ENV)/bin/ruff check .
	$(TEST_ENV)/bin/mypy $(TYPED_PYTHON)

lint-layers:
	scripts/check-layers

lint-c: $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(C_FILES)))

$(BUILD)/%.tidy: %.c .clang-tidy | $(GENERATED)
	$(call step,tidy) clang-tidy --quiet $< -- $(SOURCE_FLAGS) -DSC_ISA=avx2 $(ISA_FLAGS_avx2) 2>/dev/null && touch $@
