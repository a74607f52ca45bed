#include "cosim/plugin/hooks.hpp"

#include <cstdarg>
#include <stdexcept>

#include "cosim/plugin/session.hpp"

namespace
{
// Verilator prints an assertion's message and then calls vl_stop().
std::string last_error; // NOLINT(cert-err58-cpp): an empty string allocates nothing

std::string place(const char *file, int line)
{
    return file && *file ? std::string(file) + ":" + std::to_string(line) + ": " : "";
}

void stop(const std::string &why)
{
    rtl_session::current->stop(last_error.empty() ? why : last_error);
    last_error.clear();
}
} // namespace

int rtl_print(const char *format, ...) // NOLINT(cert-dcl50-cpp): Verilator calls it as printf
{
    constexpr std::string_view marker = "%Error: ";
    char text[4096];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    std::string_view line = text;
    size_t found = line.find(marker);

    if (found == std::string_view::npos) {
        fputs(text, stderr);
    } else {
        line.remove_prefix(found + marker.size());
        last_error = line.substr(0, line.find('\n'));
    }
    return length;
}

void vl_stop(const char *filename, int linenum, const char * /*hier*/)
{
    stop(place(filename, linenum) + "$stop");
}

void vl_finish(const char *filename, int linenum, const char * /*hier*/)
{
    stop(place(filename, linenum) + "$finish");
}

// Its callers cannot go on, as when logic never settles.
void vl_fatal(const char *filename, int linenum, const char * /*hier*/, const char *msg)
{
    throw std::runtime_error(place(filename, linenum) + msg);
}
