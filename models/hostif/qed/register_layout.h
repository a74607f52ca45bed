/* The qed function's config space, BARs, registers, status blocks and doorbells. Everything is little-endian.
 * QED_GRC_ names are addresses in the 32 MiB internal space, which BAR 0 reaches through windows.
 *
 * Bring-up without the management mailbox. "Write" in steps 3 to 6 is a 32-bit write through a PTT window.
 *  1. Config space: set QED_PCI_MEMORY and QED_PCI_BUS_MASTER in QED_PCI_COMMAND.
 *  2. Windows: store QED_GRC_IGU_ACK(0) >> 12 at QED_BAR0_GTT_BASE(QED_GTT_IGU), and QED_GRC_USDM >> 12 at
 *     QED_BAR0_GTT_BASE(QED_GTT_USDM). To reach any other address A, store A / 4 at QED_BAR0_PTT_BASE(i) and access
 *     QED_BAR0_PTT(i); the window covers 4 KiB from A.
 *  3. Geometry, at QED_GRC_RT(index): the page size code and the first ILT line of connections, regions and SRQs;
 *     QED_RT_CONNECTION_RECORDS and QED_RT_REGION_RECORDS; QED_RT_ROCE_CID_END and QED_RT_CORE_CID_END. RoCE icids
 *     start at 0 and number at most 65,536. The command ring's cid is the first one after them.
 *  4. Doorbells: write QED_GRC_DOORBELL_PAGES_START, which must lie past the last core cid's doorbell. The two shift
 *     registers may stay 0.
 *  5. Zero a context page for the command ring's cid, store the ring's address at QED_CONTEXT_COMMAND_RING of that
 *     cid's record, and set the page's QED_GRC_ILT line. Linux sets 64-bit entries by DMAE (fill QED_GRC_DMAE_COMMAND,
 *     write 1 to QED_GRC_DMAE_GO, see the completion word); two writes, the low word first, do the same. Map every
 *     other page before the first command that names an object in it.
 *  6. Interrupts: set QED_GRC_STATUS_ADDRESS(n) for each status block in use, as in step 5. Block n uses vector n:
 *     clear QED_MSIX_MASKED in its table entry. Set QED_MSIX_ENABLE in QED_PCI_MSIX_CONTROL and write
 *     QED_IGU_ENABLE | QED_IGU_MSIX to QED_GRC_IGU_CONFIG. A driver that polls needs only the addresses.
 *  7. Post QED_COMMON_PF_START and ring QED_COMMAND_DOORBELL(cid). Its completion is the event ring's first entry.
 *  8. Post QED_RDMA_FUNC_INIT.
 * A block masks itself when it interrupts. The handler reads the running count, serves the rings, writes their
 * consumers, and then writes count | QED_ACK_UPDATE at QED_BAR0_IGU_ACK(n), which also unmasks. */
#pragma once

#include "hostif/qed/bitfield.h"

/* Config space */
#define QED_PCI_VENDOR_ID      0x1077
#define QED_PCI_DEVICE_ID      0x8070
#define QED_PCI_COMMAND        0x04
#define QED_PCI_MEMORY         0x0002U
#define QED_PCI_BUS_MASTER     0x0004U
#define QED_PCI_BAR(n)         (0x10U + 4U * (n))
#define QED_PCI_PM             0x40 /* the three capabilities */
#define QED_PCI_EXPRESS        0x70
#define QED_PCI_MSIX           0xb0
#define QED_PCI_DEVICE_CONTROL (QED_PCI_EXPRESS + 8)
#define QED_PCI_FUNCTION_RESET                                                                                         \
    0x8000U /* returns the whole function, config space included, to its state at power-on                             \
             */
#define QED_PCI_MSIX_CONTROL (QED_PCI_MSIX + 2)
#define QED_MSIX_MASK_ALL    0x4000U
#define QED_MSIX_ENABLE      0x8000U

#define QED_REGISTER_BAR       0
#define QED_DOORBELL_BAR       2
#define QED_MSIX_BAR           4
#define QED_REGISTER_BAR_BYTES 0x20000U
#define QED_DOORBELL_BAR_BYTES 0x80000U
#define QED_MSIX_BAR_BYTES     0x1000U

/* BAR 4 */
#define QED_STATUS_BLOCKS     65 /* and as many vectors: the slow path's, and one for each CNQ */
#define QED_MSIX_ENTRY_BYTES  16U
#define QED_MSIX_ENTRY(n)     (QED_MSIX_ENTRY_BYTES * (n))
#define QED_MSIX_ENTRY_VECTOR 12 /* the control word, after the address and data */
#define QED_MSIX_MASKED       1U
#define QED_MSIX_PENDING      0x800U

/* BAR 0 */
#define QED_WINDOW_BYTES            0x1000U
#define QED_PTT_WINDOWS             12U
#define QED_GTT_WINDOWS             19U
#define QED_BAR0_PTT_BASE(i)        (8U * (i)) /* in dwords */
#define QED_PTT_BASE_DWORDS         0x7fffffU
#define QED_BAR0_OPAQUE_ID          0x1f8U
#define QED_BAR0_CONCRETE_ID        0x1fcU
#define QED_BAR0_GTT_BASE(i)        (0x200U + 4U * (i)) /* in 4 KiB pages */
#define QED_BAR0_PTT(i)             (0x1000U + QED_WINDOW_BYTES * (i))
#define QED_BAR0_GTT(i)             (0xd000U + QED_WINDOW_BYTES * (i))
#define QED_GTT_IGU                 2
#define QED_GTT_USDM                7
#define QED_BAR0_IGU_ACK(n)         (QED_BAR0_GTT(QED_GTT_IGU) + 8U * (n))
#define QED_BAR0_EQ_CONSUMER        QED_BAR0_GTT(QED_GTT_USDM)                         /* 16 bits */
#define QED_BAR0_CNQ_CONSUMER(zone) (QED_BAR0_GTT(QED_GTT_USDM) + 0x84U + 8U * (zone)) /* 16 bits */

/* GRC */
#define QED_GRC_BYTES                 0x2000000U
#define QED_GRC_FUNCTION_HIDE         0x96f0U
#define QED_GRC_CHIP_NUMBER           0x976cU
#define QED_GRC_DMAE_GO(channel)      (0xc048U + 4U * (channel))
#define QED_GRC_DMAE_COMMAND(channel) (0xc800U + QED_DMAE_BYTES * (channel))
#define QED_GRC_DOORBELL_PAGES_START  0x100400U /* in units of 4 KiB */
#define QED_GRC_DOORBELL_CID_SHIFT    0x100448U /* a cid's doorbell takes 4 << this bytes */
#define QED_GRC_DOORBELL_PAGE_SHIFT   0x100450U /* a doorbell page takes 4096 << this bytes */
#define QED_GRC_IGU_CONFIG            0x180800U
#define QED_GRC_IGU_COMMAND_DATA      0x180840U
#define QED_GRC_IGU_COMMAND           0x180848U
#define QED_GRC_IGU_CLEANED(word)     (0x180980U + 4U * (word))
#define QED_GRC_IGU_MAPPING(n)        (0x184000U + 4U * (n))
#define QED_GRC_STATUS_SETTINGS       0x1c6000U /* coalescing; only kept */
#define QED_GRC_STATUS_ADDRESS(n)     (0x1c8000U + 8U * (n))
#define QED_GRC_SLOT_SETTINGS         0x1d0000U /* likewise */
#define QED_GRC_ILT(line)             (0x260000U + 8U * (line))
#define QED_GRC_DOORBELL_BAR_SIZE     0x2aae64U /* log2 of the size, less 15 */
#define QED_GRC_IGU_ACK(n)            (0x1c02000U + 8U * (n))
#define QED_GRC_FIRMWARE_RAM          0x1c80000U /* to the end */
#define QED_GRC_USDM                  0x1d80000U
#define QED_GRC_EQ_CONSUMER           QED_GRC_USDM
#define QED_GRC_CNQ_CONSUMER(zone)    (QED_GRC_USDM + 0x84U + 8U * (zone))
#define QED_GRC_RT(index)             (0x1f80000U + 4U * (index))
#define QED_QUEUE_ZONES               256U

/* Indices of the driver's run-time table, which the init file copies to QED_GRC_RT. */
#define QED_CID_UNIT                 16U
#define QED_RT_ROCE_CID_START        1 /* these four in units of QED_CID_UNIT */
#define QED_RT_ROCE_CID_END          2
#define QED_RT_CORE_CID_END          3
#define QED_RT_ETHERNET_CID_END      4
#define QED_RT_REGION_PAGE_SIZE      0x1730 /* code n is 4096 << n bytes */
#define QED_RT_CONNECTION_PAGE_SIZE  0x1731
#define QED_RT_SRQ_PAGE_SIZE         0x1735
#define QED_RT_CONNECTION_FIRST_LINE 0x173c
#define QED_RT_REGION_FIRST_LINE     0x173e
#define QED_RT_SRQ_FIRST_LINE        0x1740
#define QED_RT_CONNECTION_RECORDS    0x885c
#define QED_RT_REGION_RECORDS        0x885e
#define QED_PAGE_SIZE_CODE           0xfU
#define QED_CONNECTION_RECORD_BYTES  0x00000fffU
#define QED_CONNECTION_WASTE_BYTES   0x00fff000U
#define QED_CONNECTIONS_PER_PAGE     0xff000000U
#define QED_REGIONS_PER_PAGE         0x00000fffU
#define QED_REGION_WASTE_QWORDS      0x00ff0000U
#define QED_REGION_RECORD_QWORDS     0xff000000U
#define QED_SRQ_RECORD_BYTES         64U /* fixed */

/* What Linux programs. */
#define QED_LINUX_PAGE_SIZE_CODE   4U
#define QED_LINUX_CONNECTION_BYTES 1280U
#define QED_LINUX_REGION_BYTES     320U

#define QED_ILT_PAGE  UINT64_C(0x000fffffffffffff) /* the address >> 12 */
#define QED_ILT_VALID UINT64_C(0x0010000000000000)

#define QED_CONTEXT_COMMAND_RING 128U /* 64 bits, in the record of the first core cid */

/* A DMAE command. GRC addresses in it count dwords. */
#define QED_DMAE_CHANNELS 32U
#define QED_DMAE_BYTES    56U
enum {
    QED_DMAE_OPCODE = 0,
    QED_DMAE_SOURCE = 4,        /* 64 */
    QED_DMAE_DESTINATION = 12,  /* 64 */
    QED_DMAE_DWORDS = 20,       /* 16 */
    QED_DMAE_DONE_ADDRESS = 24, /* 64 */
    QED_DMAE_DONE_VALUE = 32,
};
#define QED_DMAE_FROM_GRC    0x001U
#define QED_DMAE_TO_HOST     0x002U
#define QED_DMAE_TO_GRC      0x004U
#define QED_DMAE_DONE_IN_GRC 0x008U
#define QED_DMAE_WRITE_DONE  0x100U

/* The interrupt unit */
#define QED_IGU_ENABLE         0x1U /* QED_GRC_IGU_CONFIG */
#define QED_IGU_MSIX           0x2U
#define QED_IGU_ATTENTIONS     0x8U
#define QED_MAPPING_VALID      0x00001U /* QED_GRC_IGU_MAPPING */
#define QED_MAPPING_VECTOR     0x001feU
#define QED_MAPPING_PF         0x20000U
#define QED_IGU_COMMAND_TARGET 0x0fff0000U /* QED_IGU_FIRST_TARGET + the block to clean */
#define QED_IGU_FIRST_TARGET   0x400U
#define QED_IGU_CLEANUP_SET    0x08000000U /* QED_GRC_IGU_COMMAND_DATA */
#define QED_ACK_COUNT          0x00ffffffU
#define QED_ACK_UPDATE         0x01000000U
#define QED_ACK_MASKING        0x06000000U
#define QED_ACK_ATTENTION      0x08000000U
enum {
    QED_ACK_UNMASK,
    QED_ACK_MASK,
    QED_ACK_LEAVE,
};

/* A status block in host memory: 16-bit indices, then a running count of 24 bits. */
#define QED_STATUS_BLOCK_BYTES 32U
#define QED_STATUS_SLOTS       12U
#define QED_STATUS_INDEX(slot) (2U * (slot))
#define QED_STATUS_COUNT       28U

/* BAR 2. The command doorbell is 32 bits, with the producer in the high half. */
#define QED_COMMAND_DOORBELL(cid)   (4U * (cid))
#define QED_COMMAND_DOORBELL_PARAMS 0x0104U /* the low half as Linux writes it; not looked at */

/* Offsets in a doorbell page. They repeat in each of its windows. */
#define QED_DOORBELL_WINDOW_BYTES  0x400U
#define QED_DOORBELL_PUSH          0x000U /* a header of 64 bits, then the burst */
#define QED_DOORBELL_PUSH_END      0x140U
#define QED_DOORBELL_SQ            0x210U /* 32 bits: the odd icid, then the count of requests posted */
#define QED_DOORBELL_CQ            0x260U /* 64 bits: icid, arm flags, parameters, then the CQEs consumed */
#define QED_DOORBELL_RQ            0x2c8U /* 32 bits: the even icid, then the count of requests posted */
#define QED_DOORBELL_ICID          0x0000ffffU
#define QED_DOORBELL_PRODUCER      0xffff0000U
#define QED_DOORBELL_ARM_SOLICITED 0x00080000U
#define QED_DOORBELL_ARM_ANY       0x00100000U
#define QED_DOORBELL_CQ_PARAMS     0x03000000U /* as Linux writes it; not looked at */
#define QED_PUSH_QWORDS            0x3fU       /* in the header's high word; counts the header */
#define QED_PUSH_TYPE              0xc0U
enum {
    QED_PUSH_WQE,
    QED_PUSH_INLINE,
};
