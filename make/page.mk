# The page of the report and the dashboard, as one file that html.c embeds.

DYGRAPHS ?= /usr/share/javascript/dygraphs
PAGE := $(BUILD)/generated/page.html
PAGE_WEB := orchestrator/page/web
PAGE_SCRIPTS := $(patsubst %,$(PAGE_WEB)/%.js,elements chart verdict ranks traces models pipeline sections main)

# The library's first line is its licence notice. Its last points to a source map, which is not there.
$(PAGE): $(PAGE_WEB)/page.html $(PAGE_WEB)/page.css $(PAGE_SCRIPTS) $(DYGRAPHS)/dygraph.min.js make/page.mk
	$(call step,page) { cat $<; \
	    echo '<style>'; cat $(PAGE_WEB)/page.css; echo '</style>'; \
	    echo '<script>'; sed '/sourceMappingURL/d' $(DYGRAPHS)/dygraph.min.js; echo '</script>'; \
	    echo '<script type="module">'; cat $(PAGE_SCRIPTS); echo '</script>'; } > $@

$(BUILD)/orchestrator/page/html.o: $(PAGE)
$(BUILD)/orchestrator/page/html.o $(BUILD)/orchestrator/page/html.tidy: CPPFLAGS += -DSC_PAGE_CODE='"$(PAGE)"'
