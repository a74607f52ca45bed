#include "api_cm_fixture.h"

struct rnicsim_cm_id *cm_listener(struct rnicsim_device *device, enum rnicsim_cm_port_space space)
{
    struct rnicsim_cm_id *id = NULL;

    CHECK_EQ(rnicsim_cm_create_id(device, NULL, space, &id), 0);
    CHECK_EQ(rnicsim_cm_bind_addr(id, &(struct rnicsim_cm_addr){.port = CM_TEST_PORT}), 0);
    CHECK_EQ(rnicsim_cm_listen(id, 0), 0);
    return id;
}

struct rnicsim_cm_id *cm_id_towards(struct rnicsim_device *device, enum rnicsim_cm_port_space space, const char *ip,
                                    uint16_t port)
{
    struct rnicsim_cm_id *id = NULL;
    struct rnicsim_cm_addr address;

    CHECK_EQ(rnicsim_cm_parse_addr(ip, port, &address), 0);
    CHECK_EQ(rnicsim_cm_create_id(device, NULL, space, &id), 0);
    CHECK_EQ(rnicsim_cm_resolve_addr(id, NULL, &address), 0);
    return id;
}

void cm_rig_open(struct cm_rig *cm, const struct rig_options *options, const char *ip_of_b)
{
    struct rig_options unconnected = options ? *options : rig_defaults();

    unconnected.unconnected = true;
    rig_open(&cm->rig, &unconnected);
    cm->listener = cm_listener(cm->rig.b.device, RNICSIM_CM_PS_TCP);
    cm->active = cm_id_towards(cm->rig.a.device, RNICSIM_CM_PS_TCP, ip_of_b, CM_TEST_PORT);
    cm->passive = NULL;
    CHECK_EQ(rnicsim_cm_attach_qp(cm->active, cm->rig.a.qp), 0);
}

struct rnicsim_cm_event cm_expect(const struct rig_end *end, enum rnicsim_cm_event_type type)
{
    struct rnicsim_cm_event event = {0};

    CHECK_EQ(rnicsim_cm_get_event(end->device, CM_PATIENCE, &event), 0);
    CHECK_MSG(event.event == type, "event %d with status %d instead of %s", event.event, event.status,
              rnicsim_cm_event_name(type));
    return event;
}

void cm_rig_accept(struct cm_rig *cm)
{
    cm->passive = cm_expect(&cm->rig.b, RNICSIM_CM_EVENT_CONNECT_REQUEST).id;
    CHECK_EQ(rnicsim_cm_attach_qp(cm->passive, cm->rig.b.qp), 0);
    CHECK_EQ(rnicsim_cm_accept(cm->passive, NULL), 0);
}

void cm_rig_establish(struct cm_rig *cm)
{
    CHECK_EQ(rnicsim_cm_connect(cm->active, NULL), 0);
    cm_rig_accept(cm);
    cm_expect(&cm->rig.a, RNICSIM_CM_EVENT_ESTABLISHED);
    cm_expect(&cm->rig.b, RNICSIM_CM_EVENT_ESTABLISHED);
}

uint32_t cm_rig_drop(struct cm_rig *cm, enum cm_kind message, uint64_t times)
{
    return fabric_add_fault(cm->rig.world->fabric,
                            &(struct wire_fault){FAULT_DROP, .match.cm_message = (uint8_t)message, .times = times});
}
