/* A UNIX stream socket as a series of messages, with the descriptors that come with them. It never blocks: half a
 * message waits for its rest, and what the peer has no room for waits for the peer. Neither may take for ever. */
#pragma once

#include "live/loop.h"

#define CHANNEL_MAX_DESCRIPTORS 16U
#define CHANNEL_MAX_MESSAGE     ((1U << 20) + 64)
#define CHANNEL_MAX_UNSENT      (4U << 20)

struct channel;

struct message {
    const uint8_t *bytes;
    size_t length;
    int descriptors[CHANNEL_MAX_DESCRIPTORS]; /* closed afterwards, except those that the receiver replaces with -1 */
    uint32_t descriptor_count;
};

struct channel_reader {
    /* The length of the message that begins with these bytes, or 0 if they do not tell yet. It may close the channel,
     * and must do so for a message longer than CHANNEL_MAX_MESSAGE. */
    size_t (*measure)(void *owner, const uint8_t *bytes, size_t length);
    void (*receive)(void *owner, struct message *message);
    /* The channel has closed itself. `fault` completes "the peer ...", and is NULL if it left between two messages. */
    void (*ended)(void *owner, const char *fault);
};

/* It starts closed. NULL, with errno set, if there is no descriptor for its timer. */
struct channel *channel_create(struct loop *loop, picos_t patience, const struct channel_reader *reader, void *owner);
void channel_destroy(struct channel *channel); /* accepts NULL */

/* Takes the socket over. */
void channel_open(struct channel *channel, int socket);
/* May be called at any time, also by the reader. */
void channel_close(struct channel *channel);
bool channel_is_open(const struct channel *channel);

/* Takes what has arrived now, without waiting for the loop to notice it. */
void channel_read(struct channel *channel);

/* Does nothing on a closed channel. */
void channel_send(struct channel *channel, const void *head, size_t head_length, const void *body, size_t body_length);
