# RTL plug-ins: ours, the tests' faulty one, and a user's own:
#     make plugin RTL_DIR=FOLDER PLUGIN=FILE.so [VERILATOR_FLAGS=...]

RTL_PLUGIN       := $(BUILD)/lib/rnicsim/pkt_builder.so
RTL_TEST_PLUGINS := $(BUILD)/tests/pkt_builder_fault.so

RTL_OBJ           := $(OBJ)/rtl
VERILATOR_INCLUDE := $(shell verilator --getenv VERILATOR_ROOT)/include
VERILATE          := verilator --top-module pkt_builder --assert --timescale 1ps/1ps
# -fno-reloop: Verilator 5.006 otherwise makes bad C++ of a concurrent assertion on a wide port.
# -fno-localize and --expand-limit: wide values are then moved as blocks, and not zeroed in every cycle.
VERILATE_MODEL    := --cc --trace-fst --trace-structs -O3 -fno-reloop -fno-localize --expand-limit 4 \
	--x-assign fast --x-initial 0

# Packages must come before their users.
rtl_sources = $(sort $(wildcard $1/*_pkg.sv)) $(filter-out %_pkg.sv,$(sort $(wildcard $1/*.sv $1/*.v)))
RTL_SOURCES := $(call rtl_sources,rtl)

PLUGIN_HEADERS  := sim/cosim/plugin.h models/wire/pins.h $(wildcard sim/cosim/plugin/*.hpp)
PLUGIN_INCLUDES := -isystem $(VERILATOR_INCLUDE) -isystem $(VERILATOR_INCLUDE)/vltstd
PLUGIN_CXX      := $(CXX) $(CXX_LANGUAGE) -fPIC -fvisibility=hidden -fno-semantic-interposition $(INCLUDES) $(PLUGIN_INCLUDES) \
	-include sim/cosim/plugin/hooks.hpp
PLUGIN_RUNTIME  := $(patsubst %,$(RTL_OBJ)/%.o,verilated verilated_fst_c verilated_threads entry hooks waves)

$(RTL_OBJ)/verilate%.o: $(VERILATOR_INCLUDE)/verilate%.cpp sim/cosim/plugin/hooks.hpp $(OBJ)/settings
	$(call say,CXX) $(PLUGIN_CXX) -O1 -w -c $< -o $@

$(RTL_OBJ)/%.o: sim/cosim/plugin/%.cpp $(PLUGIN_HEADERS) $(OBJ)/settings
	$(call say,CXX) $(PLUGIN_CXX) $(WARNINGS) -O2 -c $< -o $@

# $(call plugin_rules,PLUGIN,WORK FOLDER,SOURCES,VERILATOR FLAGS)
# What runs every cycle is compiled as one optimized unit, and what runs once as a quick one.
define plugin_rules
$2/inputs: FORCE
	$$(call record,$(VERILATE_MODEL) $(abspath $3) $4)

$2/verilated: $3 $2/inputs $(OBJ)/settings
	$$(call say,RTL) $(RM) -r $2/cc; \
		$(VERILATE) $(VERILATE_MODEL) --Mdir $2/cc $4 $3
	@cd $2/cc && ls *.cpp | sed 's|.*|#include "cc/&"|' >../units
	@grep -v __Slow $2/units >$2/fast.cpp && grep __Slow $2/units >$2/slow.cpp && touch $$@

$2/fast.o: $2/verilated $(PLUGIN_HEADERS)
	$$(call say,CXX) $(PLUGIN_CXX) -O3 -w -c $2/fast.cpp -o $$@

$2/slow.o: $2/verilated $(PLUGIN_HEADERS)
	$$(call say,CXX) $(PLUGIN_CXX) -O0 -w -c $2/slow.cpp -o $$@

$2/builder.o: sim/cosim/plugin/builder.cpp $2/verilated $(PLUGIN_HEADERS)
	$$(call say,CXX) $(PLUGIN_CXX) $(WARNINGS) -O2 -isystem $2/cc -c $$< -o $$@

$1: $2/fast.o $2/slow.o $2/builder.o $(PLUGIN_RUNTIME) sim/cosim/plugin/exports.map
	$$(call say,LINK) $(CXX) -shared $$(filter %.o,$$^) -Wl,--version-script=sim/cosim/plugin/exports.map \
		-Wl,-z,defs,-z,nodelete -lsystemc -lz -pthread -o $$@
endef

$(eval $(call plugin_rules,$(RTL_PLUGIN),$(RTL_OBJ)/default,$(RTL_SOURCES)))

FAULTY_SOURCES := $(RTL_SOURCES:rtl/%=$(RTL_OBJ)/fault/%)
$(FAULTY_SOURCES): $(RTL_OBJ)/fault/%: rtl/% tests/rtl/faults.sed
	@mkdir -p $(@D) && sed -f tests/rtl/faults.sed $< >$@
$(eval $(call plugin_rules,$(RTL_TEST_PLUGINS),$(RTL_OBJ)/fault,$(FAULTY_SOURCES)))

.PHONY: plugin lint-rtl

ifneq ($(filter plugin,$(MAKECMDGOALS)),)
ifeq ($(and $(RTL_DIR),$(PLUGIN)),)
$(error usage: make plugin RTL_DIR=FOLDER PLUGIN=FILE.so)
endif
# Not every shell expands a tilde after an equals sign.
USER_RTL := $(patsubst ~/%,$(HOME)/%,$(RTL_DIR))
ifeq ($(strip $(call rtl_sources,$(USER_RTL))),)
$(error there is no .sv or .v file in $(RTL_DIR))
endif
USER_WORK := $(RTL_OBJ)/user/$(notdir $(PLUGIN))
$(eval $(call plugin_rules,$(PLUGIN),$(USER_WORK),$(call rtl_sources,$(USER_RTL)),-Wno-fatal -I$(USER_RTL) $(VERILATOR_FLAGS)))
$(USER_WORK)/verilated: $(wildcard $(USER_RTL)/*.svh $(USER_RTL)/*.vh)
plugin: $(PLUGIN)
endif

lint-rtl:
	@$(VERILATE) --lint-only -Wall $(RTL_SOURCES)

RTL_TIDY_FLAGS := $(PLUGIN_INCLUDES) -isystem $(RTL_OBJ)/default/cc
RTL_TIDY_NEEDS := $(RTL_OBJ)/default/verilated
