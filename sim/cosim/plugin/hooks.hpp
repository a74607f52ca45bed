// Put in front of every file of a plug-in, Verilator's own included, so that RTL can neither end the process nor write
// to its standard output.
#pragma once

#define VL_TIME_CONTEXT
#define VL_USER_FATAL
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_PRINTF rtl_print

// A plug-in runs on one thread, and in a shared object each use of a thread's own variable costs a call.
#define thread_local // NOLINT(clang-diagnostic-keyword-macro)

int rtl_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
