/* Handles, and the end of an object's life. */
#include <stdlib.h>

#include "driver/device.h"
#include "verbs/uverbs/internal.h"

/* A scenario's fault may fail a command once, or for good. */
#define DESTROY_ATTEMPTS 4

/* Each before what it uses. QPs go first, so that the device stops working for a program that has gone. */
static const struct uverbs_kind *const destruction_order[] = {&qp_kind,  &ah_kind, &mw_kind,   &mr_kind,
                                                              &srq_kind, &cq_kind, &xrcd_kind, &pd_kind};

struct shared_window {
    struct list link;
    struct process_window window;
    uint32_t objects;
};

static struct process_window *hold_window(struct uverbs_file *file, struct process *process)
{
    struct shared_window *shared;

    LIST_FOR_EACH (node, &file->windows) {
        shared = CONTAINER_OF(node, struct shared_window, link);
        if (shared->window.process == process) {
            shared->objects++;
            return &shared->window;
        }
    }
    shared = must_calloc(1, sizeof *shared);
    if (process_window_open(&shared->window, process, file->context.driver->host)) {
        free(shared);
        return NULL;
    }
    process_hold(process);
    list_append(&file->windows, &shared->link);
    shared->objects = 1;
    return &shared->window;
}

static void drop_window(struct process_window *window)
{
    struct shared_window *shared = CONTAINER_OF(window, struct shared_window, window);

    if (--shared->objects)
        return;
    process_window_close(window);
    process_drop(window->process);
    list_remove(&shared->link);
    free(shared);
}

void *uobject_create(const struct uverbs_command *command, const struct uverbs_kind *kind)
{
    struct uverbs_file *file = command->file;
    struct process_window *window = hold_window(file, command->udata.call->process);

    if (!window)
        return NULL;

    struct uverbs_object *object = must_calloc(1, kind->size);

    if (!id_take(&file->handles, object, &object->handle)) {
        drop_window(window);
        free(object);
        return NULL;
    }
    object->window = window;
    object->kind = kind;
    object->context = &file->context;
    object->async.channel = file->async;
    return object;
}

static void forget(struct uverbs_file *file, struct uverbs_object *object)
{
    id_return(&file->handles, object->handle);
    drop_window(object->window);
    free(object);
}

int uobject_cancel(struct uverbs_object *object, int error)
{
    event_source_withdraw(&object->async);
    forget(file_of(object), object);
    return error;
}

void *uobject_find(const struct uverbs_file *file, const struct uverbs_kind *kind, uint32_t handle)
{
    struct uverbs_object *object = id_owner(&file->handles, handle);

    return object && object->kind == kind ? object : NULL;
}

static void discard(struct uverbs_file *file, struct uverbs_object *object)
{
    if (object->kind->release)
        object->kind->release(object);
    forget(file, object);
}

int uobject_destroy(struct uverbs_object *object, uint32_t *async_events)
{
    const int error = object->kind->destroy(object);

    if (error)
        return error;
    event_source_withdraw(&object->async);
    if (async_events)
        *async_events = object->async.raised;
    discard(file_of(object), object);
    return 0;
}

int uobject_destroy_handle(struct uverbs_file *file, const struct uverbs_kind *kind, uint32_t handle,
                           uint32_t *async_events)
{
    struct uverbs_object *object = id_owner(&file->handles, handle);

    if (!object)
        return -ENOENT;
    return object->kind == kind ? uobject_destroy(object, async_events) : -EINVAL;
}

static bool destroy_abandoned(struct uverbs_file *file, struct uverbs_object *object)
{
    const struct uverbs_kind *kind = object->kind;

    for (unsigned attempt = 0; attempt < DESTROY_ATTEMPTS; attempt++) {
        if ((!kind->abandon || !kind->abandon(object)) && !kind->destroy(object)) {
            discard(file, object);
            return true;
        }
    }
    return false;
}

/* It stops at the first failure: with a device that does not answer, each further try would take seconds. */
bool uobjects_destroy_all(struct uverbs_file *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(destruction_order); i++) {
        for (uint32_t handle = 0; handle < file->handles.owner_count; handle++) {
            struct uverbs_object *object = uobject_find(file, destruction_order[i], handle);

            if (object && !destroy_abandoned(file, object))
                return false;
        }
    }
    return true;
}

void uobjects_discard_all(struct uverbs_file *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(destruction_order); i++) {
        for (uint32_t handle = 0; handle < file->handles.owner_count; handle++) {
            struct uverbs_object *object = uobject_find(file, destruction_order[i], handle);

            if (object)
                discard(file, object);
        }
    }
}
