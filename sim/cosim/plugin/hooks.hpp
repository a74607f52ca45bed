// Put in front of every file of a plug-in, Verilator's own included, so that RTL can neither end the process nor write
// to its standard output.
#pragma once

#define VL_TIME_CONTEXT
#define VL_USER_FATAL
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_PRINTF rtl_print

int rtl_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
