/* The management processor's command mailbox. A command is answered inside the write that starts it. */
#include "hostif/qed/function_state.h"
#include "hostif/qed/scratchpad.h"

struct reply {
    enum qed_mailbox_reply code;
    uint32_t parameter;
};

/* The driver has set up its windows, its vectors and the attention block by now, and does not do so again. */
static void forget_last_driver(struct qed_function *function)
{
    qed_link_stop(function);
    qed_grc_forget_queues(function);
    qed_interrupts_forget_counts(function);
    word_store_forget(&function->grc, QED_GRC_EVENTS, QED_GRC_GLOBAL);
    function->restarted = true;
}

/* Linux takes "unsupported" as leave to use its defaults, while a success that we made up can abort its probe. */
static struct reply execute(struct qed_function *function, uint32_t command)
{
    switch (command) {
    case QED_MAILBOX_GET_RDMA_PROTOCOL:
        return (struct reply){QED_REPLY_OK, QED_RDMA_PROTOCOL_ROCE};
    case QED_MAILBOX_INITIATE_PF_FLR:
        forget_last_driver(function);
        return (struct reply){.code = QED_REPLY_OK};
    case QED_MAILBOX_LOAD_REQ:
        forget_last_driver(function);
        return (struct reply){.code = QED_REPLY_LOAD_ENGINE};
    case QED_MAILBOX_LOAD_DONE:
        return (struct reply){.code = QED_REPLY_LOAD_DONE};
    case QED_MAILBOX_UNLOAD_REQ:
        qed_link_stop(function);
        return (struct reply){.code = QED_REPLY_UNLOAD_ENGINE};
    case QED_MAILBOX_UNLOAD_DONE:
        return (struct reply){.code = QED_REPLY_UNLOAD_DONE};
    case QED_MAILBOX_INIT_PHY:
        qed_link_start(function);
        return (struct reply){.code = QED_REPLY_OK};
    case QED_MAILBOX_LINK_RESET:
        qed_link_stop(function);
        return (struct reply){.code = QED_REPLY_OK};
    default:
        return (struct reply){.code = QED_REPLY_UNSUPPORTED};
    }
}

void qed_mailbox_run(struct qed_function *function)
{
    const uint32_t command = qed_grc_read(function, QED_GRC_MAILBOX + QED_MAILBOX_COMMAND);
    const struct reply reply = execute(function, field_get(command, QED_MAILBOX_CODE));

    /* No reply has data, and the driver would otherwise read its own request back as one. */
    for (uint32_t at = QED_MAILBOX_DATA; at < QED_MAILBOX_BYTES; at += 4)
        qed_grc_store(function, QED_GRC_MAILBOX + at, 0);
    qed_grc_store(function, QED_GRC_MAILBOX + QED_MAILBOX_REPLY_PARAMETER, reply.parameter);
    qed_grc_store(function, QED_GRC_MAILBOX + QED_MAILBOX_REPLY,
                  field_put(reply.code, QED_MAILBOX_CODE) | (command & QED_MAILBOX_SEQUENCE));
}
