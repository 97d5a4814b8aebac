/* A byte of options, then a table. */
#include "fuzz.h"

#include <string.h>

enum { UNLABELED = 1, REGRESSION = 2, LABEL = 4, IGNORED = 8, COMMA = 16, POINT = 32 };

static const char *const tables[] = {
    "width,height,kind\n1.5,-2,café\n1250.25,3e-1,b\n",
    "\xEF\xBB\xBFsep=;\r\nwidth;height;kind\r\n1,5;−2;café\r\n1\u00A0250,25;3E-01;b\r\n\x1A",
    "Measurements\n\n# by room\nId\twidth\theight\tlabel\n1\t1.5\t-2\t0\n2\t1'250.25\t.3\t1.0\n",
    "  width  height kind\n    1.5      -2 caf\xE9 \n1250.25     0.3 b\n",
    ",\"width\",\"a \"\"b\"\"\",target,\n0,\"1,250.25\",2,3.5,\n1,4,5,6.5,\n",
    "1|2|3\n4|5|6\n",
};

void sow(void) {
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        bt_text seed = {0};
        bt_text_printf(&seed, "%c%s", i == 4 ? REGRESSION : 0, tables[i]);
        add_seed(&seed);
    }
    static const uint16_t utf16[] = u"\uFEFF😀\theight\tkind\r\n1.5\t-2\tcafé\r\n";
    bt_text seed = {0};
    bt_text_append(&seed, "", 1);
    bt_text_append(&seed, utf16, sizeof utf16 - sizeof *utf16);
    add_seed(&seed);
    bt_text_append(&seed, "", 1);
    append_gzip(&seed, tables[0], (int64_t)strlen(tables[0]));
    add_seed(&seed);
}

void fuzz(const uint8_t *bytes, int64_t size) {
    if (!size) return;
    int options = bytes[0];
    put_file("data/table.csv", bytes + 1, size - 1);
    exercise_dataset("data/table.csv",
                     &(baton_dataset_options){.unlabeled = options & UNLABELED,
                                              .regression = options & REGRESSION,
                                              .label = options & LABEL ? "height" : NULL,
                                              .ignored = {options & IGNORED ? 1 : 0, (const char *[]){"width"}},
                                              .decimal_mark = (char)(options & COMMA   ? ','
                                                                     : options & POINT ? '.'
                                                                                       : 0)});
}
