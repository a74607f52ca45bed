/* The firmware file that Linux's qed driver asks for. It holds no code and nothing of the vendor's:
 * only the operations that make the driver hand its run-time settings to the device. */
#pragma once

#include <stdint.h>

/* Relative to the guest's firmware folder, such as /lib/firmware. */
#define QED_FIRMWARE_FILE_NAME  "qed/qed_init_values_zipped-8.59.1.0.bin"
#define QED_FIRMWARE_FILE_BYTES 6708

/* Always writes the same bytes. */
void qed_firmware_file(uint8_t file[static QED_FIRMWARE_FILE_BYTES]);
