# The goals that set a machine up before they do their work.

.PHONY: lint generated
lint:
	scripts/install-packages build test lint
	+scripts/lint

# What scripts/lint asks of the build.
TIDY_CFLAGS = $(BASE_CFLAGS)
generated: $(GENERATED)
print-%:
	echo '$($*)'
