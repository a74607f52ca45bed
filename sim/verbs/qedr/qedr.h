/* The front end for rdma-core's libqedr. Nothing is translated: the library's rings are the device's, and its
 * doorbells, read from their recovery records, go to the doorbell BAR. */
#pragma once

#include "verbs/uverbs/provider.h"

extern const struct uverbs_provider qedr_provider;
