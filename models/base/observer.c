#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>

void observer_add(struct observer *observer, struct listener *listener)
{
    struct listener **link = &observer->listeners;

    while (*link)
        link = &(*link)->next;
    *link = listener;
    listener->next = NULL;
    observer->kinds |= listener->kinds;
}

void observer_remove(struct observer *observer, struct listener *listener)
{
    observer->kinds = 0;
    for (struct listener **link = &observer->listeners; *link;) {
        if (*link == listener) {
            *link = listener->next;
        } else {
            observer->kinds |= (*link)->kinds;
            link = &(*link)->next;
        }
    }
}

void observer_notify(const struct observer *observer, const struct event *event)
{
    for (struct listener *listener = observer->listeners; listener; listener = listener->next) {
        if (listener->kinds & EVENT_BIT(event->kind))
            listener->notify(listener, event);
    }
}

void observer_host_mistake(const struct observer *observer, uint32_t host, picos_t time, enum reason reason,
                           const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    OBSERVE(observer, EVENT_HOST_MISTAKE, .host = host, .time = time, .reason = reason, .text = text);
}
