# `make` builds and installs nothing else. `make demo`, `make check` and `make check-full` install
# the packages they lack; their rules are in tests/check.mk.

BUILD ?= build
CLANG ?= clang
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wimplicit-fallthrough
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/generated $(WARNINGS)
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LIBS := -lbpf -ldw -lelf -lsqlite3 -lyajl -lz -lzstd -liberty -lm

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -D__TARGET_$(ARCH) -I. \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null) -Wall -Wextra -Werror \
	-Wno-unused-parameter

GTRACE_SOURCES := $(wildcard correlate/*.c correlate/*/*.c userspace/*.c userspace/*/*.c)
GTRACE_OBJECTS := $(GTRACE_SOURCES:%.c=$(BUILD)/obj/%.o)
INJECTION_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard injection/*.c))
GENERATED := $(addprefix $(BUILD)/generated/, \
	$(notdir $(addsuffix .inc,$(wildcard correlate/*.sql))) \
	$(if $(wildcard bpf/*.c),gtrace.bpf.o.inc syscall_names.inc))

# V=1 shows the commands.
ifndef V
.SILENT:
say = echo "  $(1) $@"
endif

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/gtrace $(BUILD)/libgtrace-inject.so

$(BUILD)/gtrace: $(GTRACE_OBJECTS)
	$(call say,LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

include injection/build.mk
include userspace/view/build.mk

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(HARDENING) $(OBJECT_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/gtrace.bpf.o: bpf/gtrace.bpf.c $(wildcard bpf/*)
	$(call say,BPF )
	mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<

# A file's bytes as a C initialiser.
embed = mkdir -p $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/generated/gtrace.bpf.o.inc: $(BUILD)/obj/gtrace.bpf.o
	$(embed)

$(BUILD)/generated/%.sql.inc: correlate/%.sql
	$(embed)

$(BUILD)/generated/syscall_names.inc: scripts/syscall-names
	mkdir -p $(@D)
	$< $(ARCH) $(CC) > $@

# Runs before anything is compiled, so that a missing library is one line and not a screenful.
complain = $(if $(1),$(error missing $(1); on Debian or Ubuntu run 'scripts/install-packages build'))

$(GENERATED) $(BUILD)/obj/gtrace.bpf.o: | $(BUILD)/dependencies-found
$(BUILD)/dependencies-found: scripts/missing-dependencies
	$(call complain,$(shell $< '$(CC) $(CFLAGS)' '$(CLANG)'))
	mkdir -p $(@D) && touch $@

clean:
	rm -rf $(BUILD)

-include $(GTRACE_OBJECTS:.o=.d) $(INJECTION_OBJECTS:.o=.d)
include packaging/build.mk
include tests/tests.mk
include tests/check.mk
