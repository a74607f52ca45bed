/* eHCA's control block, sent to the device by hand. Words and bits are numbered as in eHCA's driver. */
#include <errno.h>

#include "driver_log.h"

struct block_copy {
    uint8_t bytes[QEDX_QP_BYTES];
};

static uint8_t *word_of(struct block_copy *block, unsigned word)
{
    return block->bytes + QEDX_QP_BLOCK + EHCA_OFFSET(word);
}

static struct block_copy query(struct rig_end *end)
{
    struct block_copy block;

    CHECK_EQ(device_command(end->device, &RAMROD_FOR_RESULT(QEDX_PROTOCOL, QEDX_QUERY_QP, 0, block.bytes)), 0);
    return block;
}

static int modify(struct rig_end *end, struct block_copy block, uint64_t mask)
{
    store_le64(block.bytes + QEDX_QP_MASK, mask);
    block.bytes[QEDX_QP_EXTRA_MASK] = 0;
    return device_command(end->device, &RAMROD(QEDX_PROTOCOL, QEDX_MODIFY_QP, 0, block.bytes));
}

static void open_block_qp(struct rig *rig, bool connected)
{
    struct rig_options options = rig_defaults();

    options.qp.create_flags = RNICSIM_QP_CREATE_CONTROL_BLOCK;
    options.unconnected = !connected;
    rig_open(rig, &options);
}

TEST(firmware_control_block, ehca_case_5_unmasked_rubbish_is_ignored_and_a_refusal_applies_nothing)
{
    struct block_copy rubbish;
    struct rig rig;

    open_block_qp(&rig, true);

    struct block_copy expected = query(&rig.a);

    rig_fill(rubbish.bytes, sizeof rubbish.bytes, 1);
    store_be32(word_of(&rubbish, 9), 5);
    CHECK_EQ(modify(&rig.a, rubbish, EHCA_MASK(9)), 0);
    CHECK_BYTES(query(&rig.a).bytes, expected.bytes, QEDX_QP_BYTES);
    rig.expects_mistakes = true;
    store_be32(word_of(&rubbish, 17), 0);
    CHECK_EQ(modify(&rig.a, rubbish, EHCA_MASK(0) | EHCA_MASK(9) | EHCA_MASK(17) | EHCA_MASK(30)), -EINVAL);
    CHECK_CONTAINS(rig.mistake, "without a GRH");
    CHECK_BYTES(query(&rig.a).bytes, expected.bytes, QEDX_QP_BYTES);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    CHECK_EQ(rig_next(&rig.a).status, RNICSIM_WC_SUCCESS);
    rig_close(&rig);
}

TEST(firmware_control_block, each_mask_bit_takes_its_own_field_into_the_context_and_no_other)
{
    static const struct {
        uint8_t word, bit, words;
        uint32_t value;
    } fields[] = {
        /* clang-format off */
        {9, 9, 1, 2},           {0, 0, 1, 0x89abcdef},   {2, 2, 1, 0xfedcba},  {3, 3, 1, 0xabcdef}, {8, 8, 1, 3},
        {11, 11, 1, 2},         {12, 12, 1, 2},          {13, 13, 1, 1},       {14, 14, 1, 0xffffff}, {15, 15, 1, 31},
        {20, 20, 1, 3},         {52, 45, 1, 0xffff},     {53, 46, 1, 0xfffe},  {54, 47, 1, 1},      {62, 48, 1, 1},
        {63, 49, 1, 0xfffd},    {64, 50, 2, 0x11223344}, {66, 51, 2, 0x55667788},
        /* The primary path, then the alternate */
        {4, 4, 1, 2},           {5, 5, 1, 2},            {6, 6, 1, 15},        {7, 7, 1, 14},
        {16, 16, 1, 15},        {34, 31, 1, 14},         {17, 17, 1, 1},       {35, 32, 1, 1},
        {18, 18, 1, 7},         {36, 33, 1, 6},          {19, 19, 1, 31},      {37, 34, 1, 30},
        {21, 21, 1, 255},       {38, 35, 1, 254},        {22, 22, 1, 0xffff},  {39, 36, 1, 0xfffe},
        {23, 23, 1, 5},         {40, 37, 1, 4},          {24, 24, 1, 127},     {41, 38, 1, 126},
        {25, 25, 1, 253},       {42, 39, 1, 252},        {26, 26, 1, 251},     {43, 40, 1, 250},
        {27, 27, 1, 249},       {44, 41, 1, 248},        {28, 28, 1, 0xfffff}, {45, 42, 1, 0xffffe},
        {30, 30, 4, 0x01020304}, {48, 44, 4, 0x05060708},
        /* clang-format on */
    };
    uint64_t covered = 0;
    struct rig rig;

    open_block_qp(&rig, false);

    struct block_copy wanted = query(&rig.a), expected = wanted;

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        for (unsigned word = 0; word < fields[i].words; word++)
            store_be32(word_of(&wanted, fields[i].word + word), fields[i].value + word);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint8_t *field = word_of(&expected, fields[i].word);

        CHECK_MSG(memcmp(field, word_of(&wanted, fields[i].word), 4) != 0, "word %u has that value already",
                  fields[i].word);
        memcpy(field, word_of(&wanted, fields[i].word), EHCA_OFFSET(fields[i].words));
        CHECK_EQ(modify(&rig.a, wanted, EHCA_MASK(fields[i].bit)), 0);
        CHECK_BYTES(query(&rig.a).bytes + QEDX_QP_BLOCK, word_of(&expected, 0), EHCA_BLOCK_BYTES);
        covered |= EHCA_MASK(fields[i].bit);
    }
    CHECK_EQ(~covered, EHCA_MASK(1) | EHCA_MASK(10) | EHCA_MASK(29) | EHCA_MASK(43) | 0xfff);
    rig_close(&rig);
}

TEST(firmware_control_block, a_qp_that_is_not_enabled_does_no_work_until_it_is)
{
    struct rig rig;

    open_block_qp(&rig, true);

    struct block_copy block = query(&rig.a);

    store_be32(word_of(&block, 62), 0);
    CHECK_EQ(modify(&rig.a, block, EHCA_MASK(48)), 0);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    CHECK(rig_stays_quiet(&rig.a) && rig.events[EVENT_FRAME_SENT] == 0);
    store_be32(word_of(&block, 62), 1);
    CHECK_EQ(modify(&rig.a, block, EHCA_MASK(48)), 0);
    CHECK_EQ(rig_next(&rig.a).status, RNICSIM_WC_SUCCESS);
    rig_close(&rig);
}

TEST(firmware_control_block, the_device_itself_refuses_each_illegal_change_of_state)
{
    static const uint8_t codes[] = {1, 2, 3, 5, 6, 128}; /* RESET, INIT, RTR, RTS, SQD, ERR */
    static const char legal[][7] = {"yy----", "yyy--y", "y--y-y", "y--yyy", "y--yyy", "y----y"};
    struct rig rig;

    open_block_qp(&rig, false);
    rig.expects_mistakes = true;

    struct block_copy block = query(&rig.a);

    for (size_t from = 0; from < ARRAY_SIZE(codes); from++) {
        for (size_t to = 0; to < ARRAY_SIZE(codes); to++) {
            for (size_t step = 0; step <= from; step++) {
                store_be32(word_of(&block, 9), codes[step]);
                CHECK_EQ(modify(&rig.a, block, EHCA_MASK(9)), 0);
            }
            store_be32(word_of(&block, 9), codes[to]);
            CHECK_EQ(modify(&rig.a, block, EHCA_MASK(9)), legal[from][to] == 'y' ? 0 : -EINVAL);
            block = query(&rig.a);
            CHECK_EQ(load_be32(word_of(&block, 9)), codes[legal[from][to] == 'y' ? to : from]);
        }
    }
    rig_close(&rig);
}
