#include <rnicsim/verbs.h>

#include "base/util.h"

const char *rnicsim_wc_status_name(enum rnicsim_wc_status status)
{
#define NAME(name) [RNICSIM_WC_##name] = #name
    static const char *const names[] = {
        NAME(SUCCESS),          NAME(LOC_LEN_ERR),       NAME(LOC_QP_OP_ERR),     NAME(LOC_EEC_OP_ERR),
        NAME(LOC_PROT_ERR),     NAME(WR_FLUSH_ERR),      NAME(MW_BIND_ERR),       NAME(BAD_RESP_ERR),
        NAME(LOC_ACCESS_ERR),   NAME(REM_INV_REQ_ERR),   NAME(REM_ACCESS_ERR),    NAME(REM_OP_ERR),
        NAME(RETRY_EXC_ERR),    NAME(RNR_RETRY_EXC_ERR), NAME(LOC_RDD_VIOL_ERR),  NAME(REM_INV_RD_REQ_ERR),
        NAME(REM_ABORT_ERR),    NAME(INV_EECN_ERR),      NAME(INV_EEC_STATE_ERR), NAME(FATAL_ERR),
        NAME(RESP_TIMEOUT_ERR), NAME(GENERAL_ERR),
    };
#undef NAME

    return (size_t)status < ARRAY_SIZE(names) ? names[status] : NULL;
}

const char *rnicsim_event_type_name(enum rnicsim_event_type type)
{
#define NAME(name) [RNICSIM_EVENT_##name] = #name
    static const char *const names[] = {
        NAME(CQ_ERR),       NAME(QP_FATAL),   NAME(QP_REQ_ERR),        NAME(QP_ACCESS_ERR),
        NAME(COMM_EST),     NAME(SQ_DRAINED), NAME(PATH_MIG),          NAME(PATH_MIG_ERR),
        NAME(DEVICE_FATAL), NAME(SRQ_ERR),    NAME(SRQ_LIMIT_REACHED), NAME(QP_LAST_WQE_REACHED),
    };
#undef NAME

    return (size_t)type < ARRAY_SIZE(names) ? names[type] : NULL;
}
