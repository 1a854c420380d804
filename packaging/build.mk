# `make install`, `make uninstall`, `make deb` and `make tarball`. None installs a package.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define GTRACE_VERSION *"\(.*\)"/\1/p' userspace/commands/commands.h)
TARBALL := $(BUILD)/gtrace-$(VERSION)-linux-$(ARCH).tar.gz

# Through the environment, so that a path may hold spaces and quotes.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

.PHONY: install uninstall deb tarball
install: all
	packaging/install $(BUILD)

uninstall:
	packaging/install --remove

deb: all
	packaging/deb $(BUILD) $(VERSION)

$(BUILD)/launcher: packaging/launcher.c
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -static -s -o $@ $<

# Packs a folder for any user of any machine.
pack = tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --mode=go=u-w \
	--file $@ --directory $(dir $(1)) $(notdir $(1))

tarball: $(TARBALL)
$(TARBALL): $(BUILD)/gtrace $(BUILD)/libgtrace-inject.so $(BUILD)/launcher README.md LICENSE \
		$(wildcard packaging/* packaging/man/* docs/* examples/*)
	$(call say,PACK)
	CC='$(CC)' packaging/bundle $(BUILD)
	$(call pack,$(BUILD)/tarball/gtrace)
