/* What a scenario may ask for. Each bound is far above real use; past it the loader refuses at once. */
#pragma once

#include "base/time.h"

#define MAX_FILE_BYTES     (UINT32_C(64) << 20)
#define MAX_VALUE_BYTES    4096
#define MAX_NESTING        32
#define MAX_TAG_DIRECTIVES 100
#define MAX_VALUES         8000000 /* in one text, with every alias expanded */
#define MAX_NAME_BYTES     255
#define MAX_LISTED         1000000 /* connections, faults or steps, as written */
#define MAX_HOSTS          4096
#define MAX_QPS_PER_HOST   32768
#define MAX_CONNECTIONS    1000000  /* with each `count` expanded */
#define MAX_FAULTS         1000000  /* likewise: one for each copy of the connection */
#define MAX_STEPS          10000000 /* likewise */
#define MAX_REQUESTS       1000000000
#define MAX_QUEUE_DEPTH    16384
#define MAX_PACKETS        UINT64_C(1000000000000)
#define MAX_WAIT           (86400 * PICOS_PER_S) /* all `wait` steps together */
