/* The scratchpad at power-on. Its words are worked out when read, so that a function which never looks pays nothing. */
#include "hostif/qed/scratchpad.h"

#include "base/bytes.h"
#include "fabric/address.h"
#include "hostif/qed/function_state.h"

#define DEFAULT_MTU        1500U
#define MANAGEMENT_VERSION 0x083b0100U /* that of the firmware interface, 8.59.1.0 */

static uint32_t section_word(uint32_t section)
{
    static const uint32_t starts[QED_SECTION_COUNT + 1] = {
        QED_GRC_MAILBOX, QED_GRC_EVENTS, QED_GRC_GLOBAL, QED_GRC_PATH, QED_GRC_PORT, QED_GRC_FUNCTION, QED_GRC_NVM};

    return field_put((starts[section] - QED_GRC_SCRATCHPAD) / 4, QED_SECTION_OFFSET) |
           field_put((starts[section + 1] - starts[section]) / 4, QED_SECTION_SIZE);
}

static uint32_t mac_word(const struct qed_function *function, bool high)
{
    uint8_t mac[6];

    fabric_host_mac(function->site->host, mac);
    return high ? load_be16(mac) : load_be32(mac + 2);
}

uint32_t qed_scratchpad_reset_value(const struct qed_function *function, uint32_t address)
{
    if (address > QED_GRC_SECTION_TABLE && address < QED_GRC_NVM_DIRECTORY)
        return section_word((address - QED_GRC_SECTION_TABLE) / 4 - 1);
    switch (address) {
    case QED_GRC_SECTION_TABLE:
        return QED_SECTION_COUNT;
    case QED_GRC_NVM_DIRECTORY + 4:
        return QED_GRC_NVM - QED_GRC_SCRATCHPAD;
    case QED_GRC_EVENTS + QED_EVENTS_KIND_COUNT:
        return QED_EVENT_KINDS;
    case QED_GRC_GLOBAL + QED_GLOBAL_PORT_COUNT:
        return 1;
    case QED_GRC_GLOBAL + QED_GLOBAL_VERSION:
        return MANAGEMENT_VERSION;
    case QED_GRC_PORT + QED_PORT_MEDIA:
        return QED_MEDIA_BACKPLANE;
    case QED_GRC_FUNCTION + QED_FUNCTION_MTU:
        return DEFAULT_MTU;
    case QED_GRC_FUNCTION + QED_FUNCTION_CONFIG:
        return field_put(1, QED_FUNCTION_MIN_PERCENT) | field_put(100, QED_FUNCTION_MAX_PERCENT);
    case QED_GRC_FUNCTION + QED_FUNCTION_MAC_HIGH:
        return mac_word(function, true);
    case QED_GRC_FUNCTION + QED_FUNCTION_MAC_LOW:
        return mac_word(function, false);
    case QED_GRC_FUNCTION + QED_FUNCTION_OUTER_TAG:
        return QED_NO_OUTER_TAG;
    case QED_GRC_NVM + QED_NVM_FUNCTION_MODE:
        return QED_NVM_SINGLE_FUNCTION;
    case QED_GRC_NVM + QED_NVM_PORT_MODE:
        return QED_NVM_ONE_PORT;
    case QED_GRC_NVM + QED_NVM_CAPABILITIES:
        return QED_NVM_ETHERNET | QED_NVM_ROCE;
    case QED_GRC_NVM + QED_NVM_SPEED_MASK:
        return 1U << (qed_link_speed(function)->nvm_code - 1);
    case QED_GRC_NVM + QED_NVM_SPEED:
        return qed_link_speed(function)->nvm_code;
    default:
        return 0;
    }
}
