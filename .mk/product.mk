# The library, the program and the profiles, and the compiling rules that tests and benchmarks share.

OBJ      := $(BUILD)/obj
LIBRARY  := $(OBJ)/librnicsim.a
PROGRAM  := $(BUILD)/bin/rnicsim
PROFILES := $(patsubst configs/%,$(BUILD)/share/rnicsim/%,$(wildcard configs/profiles/*.yaml))

# $(call files_under,FOLDERS,PATTERNS)
files_under = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$1)),$(filter $2,$(entry)) $(call files_under,$(entry),$2)))
objects_of  = $(patsubst %,$(OBJ)/%.o,$(basename $1))

PROGRAM_OBJECTS := $(call objects_of,$(call files_under,sim/cli,%.c))
LIBRARY_OBJECTS := $(filter-out $(PROGRAM_OBJECTS),$(call objects_of,$(call files_under,models sim,%.c)))

ifdef SANITIZE
CFLAGS     ?= -O1 -g
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
CFLAGS ?= -O3 -g
# Objects hold machine code too, so that test programs link quickly without LTO. Only GCC can do that.
LTO := $(if $(findstring Free Software,$(shell $(CC) --version 2>/dev/null)),-flto=auto -ffat-lto-objects)
endif
CXXFLAGS ?= -O1
WERROR   ?= -Werror

WARNINGS     := -Wall -Wextra -Wpedantic -Wshadow -Wconversion $(WERROR)
INCLUDES     := -Imodels -Isim -Isim/include
C_LANGUAGE   := -std=c11 -D_GNU_SOURCE
CXX_LANGUAGE := -std=c++17
LIBS         := -lyaml -ljson-c -lpcap -lisal -lz -ldl -lm

# $(call say,VERB) starts a recipe line: it names the target, or with V=1 shows the command.
say = $(if $V,,@printf '  %-5s %s\n' $1 $@;) mkdir -p $(@D);

# $(call record,TEXT) is a recipe that touches its target only when TEXT changes, so that files can depend on a setting.
record = @mkdir -p $(@D); text='$(subst ','\'',$1)'; [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

.PHONY: FORCE

$(OBJ)/%.packages: .mk/packages
	@CC='$(CC)' CXX='$(CXX)' .mk/packages check $*
	@mkdir -p $(@D) && touch $@
.PRECIOUS: $(OBJ)/%.packages

# Expanded here, or it would take on the flags of whichever object asks for it first.
SETTINGS := $(CC) $(CXX) $(CPPFLAGS) $(CFLAGS) $(CXXFLAGS) $(LDFLAGS) $(WARNINGS) $(SANITIZERS) $(abspath . $(BUILD))

$(OBJ)/settings: FORCE | $(OBJ)/build.packages
	$(call record,$(SETTINGS))

# While working on a few tests (ONLY=...), a library source that does not compile is left out instead of ending the build.
$(LIBRARY_OBJECTS): ON_ERROR := $(if $(ONLY),|| $(RM) $$object)

$(OBJ)/%.o: %.c $(OBJ)/settings
	$(call say,CC) object=$@; $(CC) $(C_LANGUAGE) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(LTO) $(SANITIZERS) \
		-MMD -MP -c $< -o $@ $(ON_ERROR)

$(OBJ)/%.o: %.cpp $(OBJ)/settings
	$(call say,CXX) $(CXX) $(CXX_LANGUAGE) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(OBJ)/library.list: FORCE
	$(call record,$(LIBRARY_OBJECTS) $(PROGRAM_OBJECTS))

$(LIBRARY): $(LIBRARY_OBJECTS) $(OBJ)/library.list
	$(call say,AR) $(RM) $@; $(AR) qcs $@ $(if $(ONLY),$$(ls $(LIBRARY_OBJECTS) 2>/dev/null),$(LIBRARY_OBJECTS))

$(PROGRAM): $(PROGRAM_OBJECTS) $(LIBRARY)
	$(call say,LINK) $(CC) $(CFLAGS) $(LTO) $(SANITIZERS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/share/rnicsim/%: configs/%
	$(call say,COPY) cp $< $@

-include $(call files_under,$(OBJ)/models $(OBJ)/sim $(OBJ)/tests,%.d)
