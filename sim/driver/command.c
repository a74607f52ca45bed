/* Blocking commands. */
#include <errno.h>

#include "driver/device.h"
#include "hostif/qed/extension_layout.h"

#define BUSY_ANSWERS 5
#define BUSY_SLEEP   PICOS_PER_MS

int device_await(struct rnicsim_device *device, bool (*done)(void *subject), void *subject, picos_t patience)
{
    int error = waiter_sleep(&device->waiter, done, subject, waiter_deadline(&device->waiter, patience));

    if (error == -ETIMEDOUT) {
        /* Draining the rings by hand makes up for a lost interrupt, and unmasks its vector again. */
        device->drains++;
        interrupts_poll(device);
        error = waiter_sleep(&device->waiter, done, subject, waiter_deadline(&device->waiter, patience));
    }
    if (error != -ETIMEDOUT)
        return error;
    interrupts_poll(device);
    return done(subject) ? 0 : -EBUSY;
}

static bool is_done(void *ramrod)
{
    return ((const struct ramrod *)ramrod)->done;
}

static int send_once(struct rnicsim_device *device, struct ramrod *ramrod)
{
    if (device->host->site.sched->halted)
        return -ECANCELED;
    spq_post(&device->spq, ramrod);

    int error = device_await(device, is_done, ramrod, COMMAND_PATIENCE);

    if (error)
        spq_give_up(&device->spq, ramrod);
    return error;
}

int device_command(struct rnicsim_device *device, struct ramrod *ramrod)
{
    for (unsigned answers = 1;; answers++) {
        int error = send_once(device, ramrod);

        if (error)
            return error;
        if (ramrod->code != QEDX_RETURN_LONG_BUSY)
            return ramrod->code == QEDX_RETURN_OK ? 0 : -EINVAL;
        if (answers == BUSY_ANSWERS)
            return -EBUSY;
        (void)waiter_sleep(&device->waiter, NULL, NULL, waiter_deadline(&device->waiter, BUSY_SLEEP));
    }
}

int device_command_create(struct rnicsim_device *device, struct ramrod *ramrod, struct ramrod *evictions, size_t count)
{
    int error = device_command(device, ramrod);

    if (!ramrod->done || ramrod->code != QEDX_RETURN_BAD_STATE || !device->drains)
        return error;
    for (size_t i = 0; i < count; i++)
        (void)device_command(device, &evictions[i]);
    return device_command(device, ramrod);
}

int device_command_destroy(struct rnicsim_device *device, struct ramrod *ramrod, bool *unanswered)
{
    int error = device_command(device, ramrod);

    if (!ramrod->done)
        *unanswered = true;
    else if (*unanswered && ramrod->code == QEDX_RETURN_BAD_STATE)
        error = 0;
    if (!error)
        *unanswered = false;
    return error;
}
