#include "report/pictures.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "report/escape.h"
#include "report/plot.h"

#include <stdlib.h>
#include <zlib.h>

enum { COLUMNS = 6, SIDE = 96, ACROSS = 112, DOWN = 146, EDGE = 16, LONGEST_CAPTION = 14 };

static void add_big_endian(bt_text *png, uint64_t value) {
    unsigned char bytes[] = {value >> 24 & 0xFF, value >> 16 & 0xFF, value >> 8 & 0xFF, value & 0xFF};
    bt_text_append(png, bytes, 4);
}

static void add_chunk(bt_text *png, const char *type, const void *bytes, int64_t size) {
    add_big_endian(png, (uint64_t)size);
    bt_text_add(png, type);
    bt_text_append(png, bytes, size);
    add_big_endian(png, crc32(crc32(0, (const Bytef *)type, 4), bytes, (uInt)size));
}

/* An 8-bit RGB PNG: a header, then the deflated rows, each after a 0 for "no filter". */
static void add_png(bt_text *png, const uint8_t *pixels, baton_shape shape) {
    int64_t height = shape.dims[1], width = shape.dims[2], row = 1 + 3 * width, size = height * row;
    uLongf packed_size = compressBound((uLong)size);
    unsigned char *rows = bt_calloc(size + (int64_t)packed_size, 1);
    for (int64_t i = 0; rows && i < height * width * 3; i++)
        rows[i / (3 * width) * row + 1 + i % (3 * width)] =
            pixels[i / 3 * shape.dims[0] + (shape.dims[0] >= 3 ? i % 3 : 0)];
    bt_text header = {0};
    add_big_endian(&header, (uint64_t)width);
    add_big_endian(&header, (uint64_t)height);
    bt_text_append(&header, "\10\2\0\0\0", 5);
    if (!rows || header.status || compress(rows + size, &packed_size, rows, (uLong)size) != Z_OK) {
        png->status = bt_fail_on_memory((double)size);
    } else {
        bt_text_add(png, "\x89PNG\r\n\x1A\n");
        add_chunk(png, "IHDR", header.bytes, header.size);
        add_chunk(png, "IDAT", rows + size, (int64_t)packed_size);
        add_chunk(png, "IEND", "", 0);
    }
    bt_text_free(&header);
    free(rows);
}

static void add_base64(bt_text *out, const unsigned char *bytes, int64_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int64_t at = 0; at < size; at += 3) {
        int64_t present = bt_min(3, size - at);
        uint32_t bits = 0;
        for (int i = 0; i < 3; i++) bits = bits << 8 | (i < present ? bytes[at + i] : 0U);
        char group[] = "====";
        for (int i = 0; i <= present; i++) group[i] = digits[bits >> (18 - 6 * i) & 63];
        bt_text_add(out, group);
    }
}

static void draw_caption(bt_text *out, double x, double y, bt_colour colour, const char *text) {
    if (!text) return;
    bt_text_printf(out, "<text x='%.0f' y='%.0f' text-anchor='middle' font-size='14' fill='%s'>", x + SIDE / 2.0, y,
                   bt_colour_code(colour));
    bt_add_short_markup(out, text, LONGEST_CAPTION);
    bt_text_add(out, "</text>\n");
}

void bt_picture_grid_svg(bt_text *out, const char *title, const bt_thumbnail *pictures, int64_t count,
                         baton_shape shape) {
    bt_svg_open(out, EDGE + COLUMNS * ACROSS, (double)(BT_TITLE_HEIGHT + 4 + bt_divide_up(count, COLUMNS) * DOWN),
                title);
    for (int64_t i = 0; i < count && !out->status; i++) {
        int64_t row = i / COLUMNS;
        double x = (double)(EDGE + i % COLUMNS * ACROSS), y = (double)(BT_TITLE_HEIGHT + 4 + row * DOWN);
        bt_text png = {0};
        add_png(&png, pictures[i].pixels, shape);
        out->status = png.status;
        bt_text_printf(out, "<image x='%.0f' y='%.0f' width='%d' height='%d' href='data:image/png;base64,", x, y, SIDE,
                       SIDE);
        add_base64(out, (const unsigned char *)png.bytes, png.size);
        bt_text_add(out, "'/>\n");
        bt_text_free(&png);
        draw_caption(out, x, y + SIDE + 17, BT_BLACK, pictures[i].above);
        draw_caption(out, x, y + SIDE + 34, BT_RED, pictures[i].below);
    }
    bt_text_add(out, "</svg>\n");
}
