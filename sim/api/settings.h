/* From the public configuration to a world, by the rules and with the errors of a scenario's keys. */
#pragma once

#include <rnicsim.h>

#include "world/world.h"

/* NULL, with `error` set, if the configuration is bad. */
struct world *settings_create_world(const struct rnicsim_config *config, bool *moves_payload,
                                    struct rnicsim_error *error);
