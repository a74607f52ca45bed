/* The fields of firmware commands and of event ring entries. Any bytes are safe. */
#pragma once

#include "context/command.h"
#include "fields/fields.h"
#include "hostif/qed/command_layout.h"

void fields_of_command_element(struct fields *fields, const uint8_t element[QED_SPQE_BYTES]);

/* Those that are not details are what the command log prints. */
void fields_of_operands(struct fields *fields, const struct command *command);

void fields_of_event(struct fields *fields, const uint8_t entry[QED_EQE_BYTES]);
