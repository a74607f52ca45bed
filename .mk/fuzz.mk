# The frame parser under libFuzzer, ASan and UBSan. The corpus grows from run to run; a failing input is left beside it.

SECONDS := 60
FUZZ    := $(BUILD)/fuzz

FUZZED_SOURCES := $(addprefix models/,base/frame.c base/util.c $(addprefix wire/,builder.c crc.c framing.c opcode.c parser.c))
FUZZ_HEADERS   := $(wildcard models/base/*.h models/wire/*.h tests/fuzz/*.h)

$(FUZZ)/parser: FUZZ_FLAGS := -O2 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

$(FUZZ)/parser $(FUZZ)/seeds: $(FUZZ)/%: tests/fuzz/%.c $(FUZZED_SOURCES) $(FUZZ_HEADERS)
	$(call say,CC) clang $(C_LANGUAGE) $(WARNINGS) $(INCLUDES) -Itests $(FUZZ_FLAGS) $(filter %.c,$^) -lisal -o $@

.PHONY: fuzz fuzz-all

fuzz:
	@.mk/packages install build fuzz
	@$(MAKE) fuzz-all

fuzz-all: $(FUZZ)/parser $(FUZZ)/seeds
	@mkdir -p $(FUZZ)/corpus && $(FUZZ)/seeds $(FUZZ)/corpus
	$(FUZZ)/parser -max_total_time=$(SECONDS) -max_len=9217 -timeout=10 -print_final_stats=1 -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus
