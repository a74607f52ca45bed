/* Where the kernels' log of a run goes, unless the user names a file. */
#pragma once

#define KERNEL_LOGS_KEPT 50

/* A new path in the cache's folder of logs, from which the oldest are removed. Release it with free(). */
char *kernel_log_new_path(const char *cache);
