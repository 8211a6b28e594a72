# make install [PREFIX=/usr/local] [DESTDIR=], make uninstall, make deb, make wheel, make docs

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)

# What `sidestream generate` makes, and where it goes.
GENERATED_FILES := man:share/man/man1/sidestream.1 bash:share/bash-completion/completions/sidestream \
                   zsh:share/zsh/vendor-completions/_sidestream \
                   fish:share/fish/vendor_completions.d/sidestream.fish schema:share/sidestream/pipeline.schema.json

.PHONY: install install-files uninstall deb wheel docs

install: all
	@$(MAKE) install-files

install-files: $(BUILD)/sidestream
	install -D -m 755 $< '$(ROOT)/bin/sidestream'
	@for pair in $(GENERATED_FILES); do \
	    $< generate $${pair%%:*} > $(BUILD)/generated/file && \
	    install -D -m 644 $(BUILD)/generated/file '$(ROOT)'/$${pair#*:} || exit; \
	done
	@for file in README.md $$(find docs examples proto -type f ! -name '*.pyc'); do \
	    install -D -m 644 $$file '$(ROOT)'/share/doc/sidestream/$$file || exit; \
	done

uninstall:
	rm -f '$(ROOT)/bin/sidestream' $(foreach pair,$(GENERATED_FILES),'$(ROOT)/$(lastword $(subst :, ,$(pair)))')
	rm -rf '$(ROOT)/share/doc/sidestream' '$(ROOT)/share/sidestream'

# From a copy, since dpkg-buildpackage cleans the tree and writes beside it.
deb:
	@scripts/need-packages build deb
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/sidestream
	tar -c --exclude=./build --exclude=./runs --exclude-vcs . | tar -x -C $(BUILD)/deb/sidestream
	cd $(BUILD)/deb/sidestream && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error,warning $(BUILD)/deb/sidestream_*.deb

wheel:
	@scripts/need-packages test
	@$(MAKE) $(TEST_ENV)/ready
	$(TEST_ENV)/bin/pip wheel -q --no-deps --wheel-dir $(BUILD)/wheel ./python

docs: all
	$(BUILD)/sidestream stages --markdown > docs/reference.md
