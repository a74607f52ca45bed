/* The set-up DMA engine. A transfer finishes inside the write that starts it. One that fails never writes its
 * completion word, so the driver's wait runs out. */
#include "base/bytes.h"
#include "hostif/qed/function_state.h"

#define CHUNK_WORDS 256U

/* One end of a transfer. */
struct place {
    uint64_t address; /* in dwords if in the GRC */
    bool in_grc;
};

static bool fits(struct place place, uint32_t words)
{
    return place.in_grc ? place.address <= QED_GRC_BYTES / 4 - words : place.address <= UINT64_MAX - 4 * words;
}

static bool fetch(struct qed_function *function, struct place from, uint32_t *words, uint32_t count)
{
    const struct host_port *host = pcie_host(function->pcie);

    if (!from.in_grc)
        return host->read(host->host, from.address, words, 4 * count, DMA_DMAE);
    for (uint32_t i = 0; i < count; i++)
        words[i] = qed_grc_read(function, 4 * ((uint32_t)from.address + i));
    return true;
}

static bool deliver(struct qed_function *function, struct place to, const uint32_t *words, uint32_t count)
{
    const struct host_port *host = pcie_host(function->pcie);

    if (!to.in_grc)
        return host->write(host->host, to.address, words, 4 * count, DMA_DMAE);
    for (uint32_t i = 0; i < count; i++)
        qed_grc_write(function, 4 * ((uint32_t)to.address + i), words[i]);
    return true;
}

static struct place advanced(struct place place, uint32_t words)
{
    place.address += place.in_grc ? words : 4 * words;
    return place;
}

static bool copy(struct qed_function *function, struct place from, struct place to, uint32_t count)
{
    uint32_t words[CHUNK_WORDS];

    for (uint32_t done = 0; done < count; done += CHUNK_WORDS) {
        const uint32_t chunk = MIN(CHUNK_WORDS, count - done);

        if (!fetch(function, advanced(from, done), words, chunk) ||
            !deliver(function, advanced(to, done), words, chunk))
            return false;
    }
    return true;
}

/* Returns what is wrong with the command, or NULL. */
static const char *execute(struct qed_function *function, const uint8_t *command)
{
    const uint32_t opcode = load_le32(command + QED_DMAE_OPCODE);
    const uint32_t count = load_le16(command + QED_DMAE_DWORDS);
    const uint32_t done_value = load_le32(command + QED_DMAE_DONE_VALUE);
    const struct place from = {load_le64(command + QED_DMAE_SOURCE), opcode & QED_DMAE_FROM_GRC};
    const struct place to = {load_le64(command + QED_DMAE_DESTINATION), opcode & QED_DMAE_TO_GRC};
    const struct place done = {load_le64(command + QED_DMAE_DONE_ADDRESS), opcode & QED_DMAE_DONE_IN_GRC};

    if (function->in_dmae)
        return "another transfer started it";
    if (!qed_config_has(function, QED_PCI_COMMAND, QED_PCI_BUS_MASTER))
        return "bus mastering is off";
    if (to.in_grc == !!(opcode & QED_DMAE_TO_HOST))
        return "its destination is neither the host nor the GRC";
    if (!fits(from, count) || !fits(to, count) || (opcode & QED_DMAE_WRITE_DONE && !fits(done, 1)))
        return "it runs past the end of an address space";
    pcie_catch_up(function->pcie);
    function->in_dmae = true;
    if (copy(function, from, to, count) && opcode & QED_DMAE_WRITE_DONE)
        deliver(function, done, &done_value, 1);
    function->in_dmae = false;
    return NULL;
}

void qed_dmae_run(struct qed_function *function, uint32_t channel)
{
    uint8_t command[QED_DMAE_BYTES];

    for (uint32_t at = 0; at < QED_DMAE_BYTES; at += 4)
        store_le32(command + at, qed_grc_read(function, QED_GRC_DMAE_COMMAND(channel) + at));

    const char *fault = execute(function, command);

    if (fault)
        SITE_MISTAKE(function->site, REASON_BAD_DMAE, "DMAE command on channel %u: %s", channel, fault);
}
