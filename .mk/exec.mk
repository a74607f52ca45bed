# The library that `rnicsim exec` preloads into programs, and the tests that run them.

PRELOAD         := $(BUILD)/lib/rnicsim/librnicsim-preload.so
PRELOAD_OBJECTS := $(call objects_of,$(wildcard sim/verbs/preload/*.c))

$(PROGRAM): | $(PRELOAD)

# Never with sanitizers: it goes into programs that have none. It defines functions that the two macros would rename.
$(PRELOAD_OBJECTS): $(OBJ)/%.o: %.c $(OBJ)/settings
	$(call say,CC) $(CC) $(C_LANGUAGE) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS \
		-O2 -g -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(PRELOAD): $(PRELOAD_OBJECTS)
	$(call say,LINK) $(CC) -shared $(LDFLAGS) -Wl,-z,defs,-z,now $^ -o $@

# libc's declarations have reserved names for their parameters.
$(BUILD)/tidy/sim/verbs/preload/%.ok: TIDY_OPTIONS := --checks=-readability-inconsistent-declaration-parameter-name

# Each tests/exec/programs/NAME.c is a program for the tests to run.
EXEC_PROGRAMS := $(patsubst tests/exec/programs/%.c,$(BUILD)/tests/programs/%,$(wildcard tests/exec/programs/*.c))

$(EXEC_PROGRAMS): $(BUILD)/tests/programs/%: $(OBJ)/tests/exec/programs/%.o
	$(call say,LINK) $(CC) $(SANITIZERS) $(LDFLAGS) $^ -lrdmacm -libverbs -pthread -o $@

# With ONLY, those that it names as programs/NAME.
$(BUILD)/tests/exec: | $(PROGRAM) $(filter $(patsubst %,$(BUILD)/tests/%,$(or $(ONLY),%)),$(EXEC_PROGRAMS))
$(BUILD)/tests/exec: $(OBJ)/tests/exec/harness.o

.PHONY: test-exec-all

# Tests whose names start with "slow" are skipped unless this variable is set.
test-exec-all:
	@.mk/packages install build test
	@TEST_SLOW=1 $(MAKE) all test-exec

.PHONY: test-rdma-core

# rdma-core's own suite, on both providers. CASES='-v test_mr' chooses some, and lists each.
test-rdma-core:
	@.mk/packages install build test rdma-core
	@$(MAKE) $(PROGRAM) $(PROFILES)
	@/usr/bin/python3 tests/exec/rdma_core_suite.py $(PROGRAM) $(CASES)
