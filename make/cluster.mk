# Runs pipelines on stand-ins for several machines. They need root, and are skipped without it.

.PHONY: cluster-test
cluster-test:
	@scripts/need-packages build test cluster
	@$(MAKE) binary $(TEST_ENV)/ready
	SIDESTREAM_BUILD=$(abspath $(BUILD)) $(TEST_ENV)/bin/pytest -q tests/cluster $(ONLY)
