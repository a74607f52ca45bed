#include "verbs/qedr/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/driver.h"

/* The doorbell page, and more than the queues: a record is added before the driver can refuse its queue. */
#define PAGE_COUNT (1 + 2 * DRIVER_MAX_QPS + DRIVER_MAX_CQS + 2)
#define FILE_BYTES ((size_t)PAGE_COUNT * RECORD_PAGE_BYTES)

/* Arming twice writes the same doorbell, so each is replaced as it is taken. Zero would not do: it is a doorbell too.
 */
#define TAKEN UINT64_MAX

static _Atomic uint64_t *word_of(const struct records *records, uint64_t record)
{
    return (_Atomic uint64_t *)(void *)(records->pages + record);
}

int records_open(struct records *records)
{
    const int fd = memfd_create("rnicsim-doorbells", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *pages = MAP_FAILED;

    if (fd < 0)
        return -errno;
    /* Sealed, or a program could cut it short and so end the simulator with SIGBUS. */
    if (ftruncate(fd, FILE_BYTES) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        pages = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED) {
        const int error = -errno;

        close(fd);
        return error;
    }
    *records = (struct records){.pages = pages, .taken.limit = PAGE_COUNT};
    (void)record_add(records);
    return fd;
}

void records_close(struct records *records)
{
    munmap(records->pages, FILE_BYTES);
    id_pool_release(&records->taken, NULL);
}

uint64_t record_add(struct records *records)
{
    uint32_t page = 0;

    (void)id_take(&records->taken, NULL, &page);

    const uint64_t record = (uint64_t)page * RECORD_PAGE_BYTES;

    atomic_store(word_of(records, record), TAKEN);
    return record;
}

void record_remove(struct records *records, uint64_t record)
{
    if (record != NO_RECORD)
        id_return(&records->taken, (uint32_t)(record / RECORD_PAGE_BYTES));
}

bool record_take(const struct records *records, uint64_t record, uint64_t *doorbell)
{
    if (record == NO_RECORD || atomic_load(word_of(records, record)) == TAKEN)
        return false;
    *doorbell = atomic_exchange(word_of(records, record), TAKEN);
    return true;
}
