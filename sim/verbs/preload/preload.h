/* What the parts of librnicsim-preload.so share. It needs only libc, and keeps no state but descriptors. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "verbs/message.h"

#define EXPORT __attribute__((visibility("default")))

/* Exports an interposed function under a second name, such as its twin for large files. */
#define EXPORT_ALIAS(name, second)                                                                                     \
    EXPORT extern __typeof__(name) alias_##second __asm__(#second) __attribute__((alias(#name), PRELOAD_COPY(name)))
#if __has_attribute(copy)
#define PRELOAD_COPY(name) copy(name)
#else
#define PRELOAD_COPY(name) used
#endif

/* The definition of a function that this library's own hides: NEXT(write)(fd, bytes, length). */
#define NEXT(name)                                                                                                     \
    __extension__({                                                                                                    \
        static void *next_;                                                                                            \
        (__typeof__(name) *)preload_next(&next_, #name);                                                               \
    })

static inline void *preload_next(void **cache, const char *name)
{
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);

    if (!function)
        __atomic_store_n(cache, function = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return function;
}

/* The simulator's private folder; "" if the program was not started by `rnicsim exec`. */
const char *preload_folder(void);

/* Moves a descriptor of the library's own up to where programs do not look, and returns its number. */
int preload_tuck_away(int fd);

/* Connects this process unless it is connected. 0 or a positive errno. */
int preload_connect(void);

/* Sends a request and waits for its answer, whose `error` is EIO if the simulator has gone. `taken` gets the descriptor
 * that comes with it, or -1. Neither signals nor cancellation interrupt it. */
struct answer preload_ask(struct request_header header, const void *body, size_t length,
                          const struct descriptors *brought, int *taken);

/* Whether it is an open device file. Keeps errno. */
bool preload_is_device(int fd);

/* As open(). */
int preload_open_device(uint32_t node, int flags);

/* Makes it that of a character device. */
void preload_describe_node(uint32_t node, struct stat *status);
