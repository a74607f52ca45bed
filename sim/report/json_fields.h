/* What the JSON reports share. */
#pragma once

#include "io/json_builder.h"

/* WITH_ZEROS is for look-ups, in which every path that could name something does: see report/json.h. */
enum zeros {
    WITHOUT_ZEROS,
    WITH_ZEROS,
};
