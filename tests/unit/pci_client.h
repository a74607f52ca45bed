/* The machine's side of both PCI transports, written from their descriptions and sharing no code with sim/pci. A call
 * that gets no answer fails the test. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Above 4 GiB, and not at the start of its file. */
#define CLIENT_RAM        UINT64_C(0x140000000)
#define CLIENT_RAM_BYTES  0x100000U
#define CLIENT_RAM_OFFSET 0x3000U

#define CLIENT_CONFIG 7 /* as a region, after the BARs */
#define CLIENT_BAR(n) (0xfe000000U + 0x100000U * (n))

#define VFIO_NO_REPLY 0x10U

struct pci_client {
    bool proxy, lost; /* once it has waited in vain, it waits no more */
    int socket, qtest, memory, eventfd;
    uint8_t *ram;
    uint16_t next_id;
    /* Gives a server in this process a turn. NULL if it has a process of its own. */
    void (*run_server)(void *context);
    void *context;
    uint8_t reply[8192]; /* the body of the last one */
    size_t reply_length;
};

/* Set `proxy`, `socket`, and for the proxy `qtest`, first. */
void client_open(struct pci_client *client);
void client_close(struct pci_client *client);

/* -1 if nothing listens there. */
int client_connect(const char *path);

void client_send(struct pci_client *client, const void *bytes, size_t length, const int *descriptors, size_t count);

/* Returns the reply's errno, or 0. */
uint32_t vfio_call(struct pci_client *client, uint16_t command, uint32_t flags, const void *body, size_t length,
                   const int *descriptors, size_t count);
uint32_t vfio_take_reply(struct pci_client *client, uint16_t id, uint16_t command);
uint32_t vfio_version(struct pci_client *client, uint16_t major, uint16_t minor, const char *json);
uint32_t vfio_map(struct pci_client *client, uint32_t flags, uint64_t address, uint64_t length, int descriptor,
                  uint64_t offset);
uint32_t vfio_set_irqs(struct pci_client *client, uint32_t flags, uint32_t start, uint32_t count, int descriptor);

uint64_t proxy_call(struct pci_client *client, uint32_t command, const void *body, size_t length,
                    const int *descriptors, size_t count);

/* On either transport. vfio-user's BAR writes are posted. */
uint64_t client_read(struct pci_client *client, uint32_t region, uint32_t offset, uint32_t size);
void client_write(struct pci_client *client, uint32_t region, uint32_t offset, uint32_t size, uint64_t value);
void client_reset(struct pci_client *client);
void client_share_ram(struct pci_client *client);

/* Negotiates, places the BARs and enables the device. */
void client_greet(struct pci_client *client);

uint32_t client_get(struct pci_client *client, uint32_t grc);
void client_set(struct pci_client *client, uint32_t grc, uint32_t value);

/* Copies between bus addresses with the device's DMAE. Whether it wrote its completion word. */
bool client_copy(struct pci_client *client, uint64_t from, uint64_t to, uint16_t dwords);

/* Sets up the command and event rings, enables MSI-X and posts PF_START, whose completion raises vector 0. */
void client_start_function(struct pci_client *client);
void client_unmask(struct pci_client *client);
/* Waits for that interrupt, and checks that the event came before it. */
void client_expect_interrupt(struct pci_client *client);

/* All of these in turn, with DMA both ways. */
void client_exercise(struct pci_client *client);
