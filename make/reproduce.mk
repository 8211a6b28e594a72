# make reproduce   the experiments of both papers, in $(BUILD)/reproduce/report.html. Finished runs are reused.

.PHONY: reproduce

reproduce:
	@scripts/need-packages build test
	@$(MAKE) -s binary $(BUILD)/bench/tools/rank_timer $(TEST_ENV)/ready
	SIDESTREAM_BUILD=$(abspath $(BUILD)) $(TEST_ENV)/bin/python -m reproduce $(ONLY)
