/* The front end for librxe, the library of Linux's software RoCE. Its rings are no hardware's, so each request and
 * completion is translated to or from the reference driver's verbs; the device then works as for any other. */
#pragma once

#include "base/sched.h"

struct rxe;
struct uverbs_provider;

extern const struct uverbs_provider rxe_provider;

/* The `provider_context` of all devices of one simulation. It outlives their files. Not from within a step. */
struct rxe *rxe_create(struct sched *sched);
void rxe_destroy(struct rxe *rxe); /* accepts NULL */
