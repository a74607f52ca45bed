/* Writes what a scenario says of the connection manager. Each does nothing for a connection without a REQ. */
#pragma once

#include "import/recording.h"

/* Keys of the connection. */
void write_cm_settings(const struct recording *recording, const struct connection *connection, FILE *out);
uint32_t write_cm_faults(const struct connection *connection, FILE *out); /* returns how many */

/* The steps before the first request, and after the last. */
void write_cm_opening(const struct recording *recording, const struct connection *connection, FILE *out);
void write_cm_closing(const struct recording *recording, const struct connection *connection, FILE *out);
