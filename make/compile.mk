# Every source in lib/, stages/, orchestrator/ and proto/ is built; none needs listing.

LIBRARIES := libzmq libprotobuf-c lmdb openblas lapacke fftw3 fftw3f yaml-0.1 jansson libxxhash hdf5 libzip \
             matio zlib libdeflate libmicrohttpd
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LIBRARY_LINKS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm

# Loading shared libraries would be a quarter of a small run's time, in its start and in every fork. So the
# program takes these from their archives, with what they need in turn. SHARED=1 does not, as a package must not.
ARCHIVES := lapacke openblas gfortran quadmath fftw3 fftw3f matio hdf5 sz aec z deflate xxhash yaml jansson \
            lmdb protobuf-c zmq pgm norm protokit bsd md stdc++
ARCHIVE_LINKS := -static-libgcc -Wl,-Bstatic $(ARCHIVES:%=-l%) -Wl,-Bdynamic -lsodium -lgssapi_krb5 -lcurl -lcrypto

CFLAGS ?= -O2 -g
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DSC_VERSION='"$(VERSION)"' -I. -Ilib -isystem $(BUILD)/generated \
               $(LIBRARY_FLAGS) $(CPPFLAGS)
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wno-missing-field-initializers $(if $(STRICT),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -pthread -ffp-contract=off \
          -fno-math-errno -MD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) -pthread -Wl,--as-needed $(LDFLAGS)

# Only kernel templates get these, so one binary runs on any processor of its architecture.
ISAS := base avx2 avx512
ifneq ($(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),)
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c -mbmi2 -mpopcnt -maes
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
endif

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_tmpl.c,$(1))) \
             $(foreach isa,$(ISAS),$(patsubst %.c,$(BUILD)/%.$(isa).o,$(filter %_tmpl.c,$(1))))

GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
LIBRARY_OBJECTS := $(call objects_of,$(call sources_in,lib)) $(GENERATED:.c=.o)
PROGRAM_OBJECTS := $(call objects_of,$(call sources_in,stages orchestrator))
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(call objects_of,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/tools/*.c))

.PHONY: binary unit-programs bench-programs
.SECONDARY:
binary: $(BUILD)/sidestream
	@:
unit-programs: $(UNIT_PROGRAMS)
	@:
bench-programs: $(BENCH_PROGRAMS)
	@:

# $(call step,VERB): one short line for each step; `make V=1` shows the commands.
step = @mkdir -p $(@D); $(if $(V),set -x,echo '  $(1) $(@:$(BUILD)/%=%)');

$(BUILD)/generated/%.pb-c.c: %.proto
	$(call step,protoc) protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c | $(GENERATED)
	$(call step,cc) $(COMPILE) -c $< -o $@

$(BUILD)/%.o: %.c | $(GENERATED)
	$(call step,cc) $(COMPILE) -c $< -o $@

define kernel_rule
$$(BUILD)/%_tmpl.$(1).o: %_tmpl.c
	$$(call step,cc) $$(COMPILE) $$(if $$(SANITIZE),,-O3) -Wno-psabi -DSC_ISA=$(1) $$(ISA_FLAGS_$(1)) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call kernel_rule,$(isa))))
# These inner loops are a few instructions long, and a fifth slower if they straddle two cache lines.
$(BUILD)/lib/leakage/gather_tmpl.%.o: private COMPILE += -falign-loops=64

$(BUILD)/libsidestream.a: $(LIBRARY_OBJECTS)
	$(call step,ar) rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/sidestream: $(PROGRAM_OBJECTS) $(BUILD)/libsidestream.a
ifeq ($(SHARED)$(SANITIZE),)
	$(call step,link) $(LINK) $^ $(ARCHIVE_LINKS) $(LIBRARY_LINKS) -o $@ 2>$@.log || \
	    { echo '  with shared libraries alone; $@.log says why'; $(LINK) $^ $(LIBRARY_LINKS) -o $@; }
else
	$(call step,link) $(LINK) $^ $(LIBRARY_LINKS) -o $@
endif

$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libsidestream.a
	$(call step,link) $(LINK) $^ $(LIBRARY_LINKS) -lcmocka -o $@

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libsidestream.a
	$(call step,link) $(LINK) $^ $(LIBRARY_LINKS) -o $@

-include $(shell find $(BUILD)/lib $(BUILD)/stages $(BUILD)/orchestrator $(BUILD)/tests $(BUILD)/bench \
                      $(BUILD)/generated -name '*.d' 2>/dev/null)
