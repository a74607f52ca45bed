/* Shorthand for the rows of the key table. */
#pragma once

#include "base/util.h"
#include "scenario/bounds.h"
#include "scenario/keys.h"
#include "scenario/scenario.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define FIELD(owner, member)    .offset = offsetof(owner, member), .size = sizeof(((owner *)0)->member)
#define NUMBER(kind, low, high) .type = KEY_NUMBER, .quantity = (kind), .min = (low), .max = (high)
#define COUNT(low, high)        NUMBER(QUANTITY_COUNT, low, high)
#define SIZE(low, high)         NUMBER(QUANTITY_SIZE, low, high)
#define TIME(low, high)         NUMBER(QUANTITY_TIME, low, high)
#define PSN                     COUNT(0, 0xffffff)
#define FLAG                    .type = KEY_FLAG, .fallback = "false"
#define WORDS(...)              ((const char *const[]){__VA_ARGS__, NULL})
#define CHOICE(...)             .type = KEY_CHOICE, .words = WORDS(__VA_ARGS__)
#define SECTION(table)          .type = KEY_SECTION, .section = (table)
#define STRUCTURE(text)         .type = KEY_STRUCTURE, .form = (text)
#define KEYS(rows)              .keys = (rows), .key_count = ARRAY_SIZE(rows)
#define VARIANTS(rows)          .variants = (rows), .variant_count = ARRAY_SIZE(rows)

#define FORMAT_ROW "format", STRUCTURE("1"), .implied = "1", .help = "The version of the file's format."
