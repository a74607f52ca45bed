#include "pci/qemu.h"

#include <assert.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RELEASE(major, minor) ((major)*100 + (minor))

const char *pci_transport_name(enum pci_transport transport)
{
    return transport == PCI_PROXY ? "proxy" : "vfio-user";
}

bool pci_transport_for(const char *version, bool kvm, enum pci_transport *transport, char *error, size_t error_size)
{
    static const char lead[] = "QEMU emulator version ";
    const char *found = strstr(version, lead);
    char *end = NULL;
    const unsigned long major = found ? strtoul(found + strlen(lead), &end, 10) : 0;

    if (!major || *end != '.') {
        snprintf(error, error_size, "this is not QEMU's system emulator: --version says \"%.*s\"",
                 (int)strcspn(version, "\r\n"), version);
        return false;
    }

    const unsigned long minor = strtoul(end + 1, NULL, 10), release = RELEASE(major, minor);

    *transport = release >= RELEASE(10, 1) ? PCI_VFIO_USER : PCI_PROXY;
    /* The proxy came with 6.0. That of 10.0 crashes at start without KVM. */
    if (*transport == PCI_VFIO_USER || (release >= RELEASE(6, 0) && (kvm || release < RELEASE(10, 0))))
        return true;
    snprintf(error, error_size, "QEMU %lu.%lu has no vfio-user, and %s; use QEMU 7.2, or 10.1 or later", major, minor,
             release < RELEASE(6, 0) ? "no PCI proxy" : "its PCI proxy needs KVM");
    return false;
}

__attribute__((format(printf, 3, 4))) static void add(struct pci_arguments *arguments, const char *option,
                                                      const char *format, ...)
{
    const char *last = arguments->count ? arguments->words[arguments->count - 1] : NULL;
    const size_t used = last ? (size_t)(last - arguments->text) + strlen(last) + 1 : 0;
    va_list values;

    va_start(values, format);

    const int length = vsnprintf(arguments->text + used, sizeof arguments->text - used, format, values);

    va_end(values);
    assert(used + (size_t)length < sizeof arguments->text && arguments->count + 2 <= PCI_MAX_WORDS);
    (void)length;
    arguments->words[arguments->count++] = option;
    arguments->words[arguments->count++] = arguments->text + used;
}

static void add_vfio_user(struct pci_arguments *arguments, const char *path)
{
    json_object *text = json_object_new_string(path);

    add(arguments, "-device",
        "{\"driver\":\"vfio-user-pci\",\"id\":\"rnicsim\",\"socket\":{\"type\":\"unix\",\"path\":%s}}",
        json_object_to_json_string_ext(text, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(text);
}

/* In an option's value, QEMU takes two commas as one. */
static void add_qtest_socket(struct pci_arguments *arguments, const char *path)
{
    char escaped[256];
    size_t length = 0;

    for (; *path && length + 2 < sizeof escaped; path++) {
        escaped[length++] = *path;
        if (*path == ',')
            escaped[length++] = ',';
    }
    add(arguments, "-chardev", "socket,id=qtest,path=%.*s" PCI_QTEST_SUFFIX, (int)length, escaped);
}

void pci_arguments_make(struct pci_arguments *arguments, enum pci_transport transport, const char *path,
                        const int descriptors[2], uint32_t ram_mib)
{
    arguments->count = arguments->descriptor_count = 0;
    arguments->needs_one_thread = transport == PCI_PROXY;
    add(arguments, "-m", "%uM", ram_mib);
    add(arguments, "-object", "memory-backend-memfd,id=rnicsim-ram,size=%uM,share=on", ram_mib);
    add(arguments, "-machine", "memory-backend=rnicsim-ram");
    if (transport == PCI_VFIO_USER) {
        add_vfio_user(arguments, path);
        return;
    }
    add(arguments, "-device", "x-pci-proxy-dev,id=rnicsim,fd=%d", path ? PCI_PROXY_DESCRIPTOR : descriptors[0]);
    if (path) {
        add_qtest_socket(arguments, path);
    } else {
        add(arguments, "-chardev", "socket,id=qtest,fd=%d", descriptors[1]);
        memcpy(arguments->descriptors, descriptors, sizeof arguments->descriptors);
        arguments->descriptor_count = 2;
    }
    /* QEMU looks for that device by this name, whatever the option says. */
    add(arguments, "-qtest", "chardev:qtest");
    add(arguments, "-qtest-log", "none");
}
