#include "kernels/simd/product.h"

typedef vec tile[MAX_ROWS][PANEL_VECTORS];

/* One step: sums[r] += a[r][at] × the row of b. */
INLINE void multiply_add(int rows, int vectors, tile sums, const float *const *a, int64_t at, const float *b) {
    vec b_row[PANEL_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) b_row[v] = load(b + v * LANES);
    UNROLL
    for (int r = 0; r < rows; r++) {
        vec value = splat(a[r][at]);
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] += value * b_row[v];
    }
}

/* Depthwise, each lane has its own value of a. */
INLINE void multiply_add_lanes(int rows, tile sums, const float *const *a, int64_t at, const float *b) {
    UNROLL
    for (int r = 0; r < rows; r++) sums[r][0] += load(a[r] + at) * load(b);
}

INLINE void gathered_tile(int rows, int vectors, const gathered_product *p, int64_t first_row, bool depthwise) {
    const int64_t *c_rows = p->c_rows + first_row, *a_columns = p->a_columns;
    const int64_t last_width = p->columns - (int64_t)(vectors - 1) * LANES, b_stride = p->b_stride;
    const float *a[MAX_ROWS], *b = p->b, *addend = p->epilogue.addend;
    float *c = p->c;
    tile sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        a[r] = p->a + p->a_rows[first_row + r];
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    for (const int64_t *at = a_columns, *end = at + p->depth; at < end; at++, b += b_stride) {
        if (depthwise) multiply_add_lanes(rows, sums, a, *at, b);
        else multiply_add(rows, vectors, sums, a, *at, b);
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int64_t width = v < vectors - 1 ? LANES : last_width;
        epilogue_vectors epilogue = load_epilogue(&p->epilogue, v * LANES, width);
        UNROLL
        for (int r = 0; r < rows; r++)
            store_with_epilogue(c, c_rows[r] + v * LANES, sums[r][v], epilogue, addend, width);
    }
}

INLINE void gathered_rows(int vectors, const gathered_product *p, bool depthwise) {
    int64_t row = 0;
    lookahead ahead = p->ahead;
    spread_lookahead(&ahead, p->rows / tile_rows(vectors));
    for (; p->rows - row >= tile_rows(vectors); row += tile_rows(vectors)) {
        advance_lookahead(&ahead);
        gathered_tile(tile_rows(vectors), vectors, p, row, depthwise);
    }
    for (; p->rows - row >= 4; row += 4) gathered_tile(4, vectors, p, row, depthwise);
    for (; p->rows - row >= 2; row += 2) gathered_tile(2, vectors, p, row, depthwise);
    if (row < p->rows) gathered_tile(1, vectors, p, row, depthwise);
}

static void multiply_depthwise(const gathered_product *whole) {
    for (int64_t column = 0; column < whole->columns; column += LANES) {
        gathered_product p = *whole;
        p.columns = bt_min(LANES, whole->columns - column);
        if (column) p.ahead = (lookahead){0};
        p.a += column;
        p.b += column;
        p.c += column;
        p.epilogue = epilogue_from(&whole->epilogue, column, column);
        gathered_rows(1, &p, true);
    }
}

void KERNEL(multiply_gathered)(const gathered_product *product) {
    int64_t vectors = bt_divide_up(product->columns, LANES);
    if (product->depthwise) multiply_depthwise(product);
    else if (vectors == 1) gathered_rows(1, product, false);
    else if (vectors == PANEL_VECTORS) gathered_rows(PANEL_VECTORS, product, false);
#if BT_LANES == 16
    else if (vectors == 2) gathered_rows(2, product, false);
    else gathered_rows(3, product, false);
#endif
}

INLINE void strided_tile(int rows, int vectors, const strided_products *p, const float *first_a, const float *b,
                         float *c) {
    const float *a[MAX_ROWS];
    tile sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        a[r] = first_a + r * p->a_row_stride;
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    for (int64_t at = 0, end = p->depth * p->a_column_stride; at < end; at += p->a_column_stride, b += p->b_stride)
        multiply_add(rows, vectors, sums, a, at, b);
    UNROLL
    for (int r = 0; r < rows; r++, c += p->c_stride) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            store(c + v * LANES, p->add ? sums[r][v] + load(c + v * LANES) : sums[r][v]);
    }
}

INLINE void strided_rows(int vectors, const strided_products *products) {
    strided_products p = *products;
    lookahead ahead = products->ahead;
    spread_lookahead(&ahead, p.count * bt_divide_up(p.rows, tile_rows(vectors)));
    for (int64_t i = 0; i < p.count; i++) {
        const float *a = p.a + i * p.a_next, *b = p.b + i * p.b_next;
        float *c = p.c + i * p.c_next;
        for (int64_t row = 0, rows; row < p.rows; row += rows) {
            int64_t left = p.rows - row;
            rows = left >= tile_rows(vectors) ? tile_rows(vectors) : left >= 4 ? 4 : left >= 2 ? 2 : 1;
            if (left == rows + 2) rows = bt_min(rows, 4); /* a tile of two is slow */
            const float *a_row = a + row * p.a_row_stride;
            advance_lookahead(&ahead);
            if (rows > 4) strided_tile(tile_rows(vectors), vectors, &p, a_row, b, c + row * p.c_stride);
            else if (rows == 4) strided_tile(4, vectors, &p, a_row, b, c + row * p.c_stride);
            else if (rows == 2) strided_tile(2, vectors, &p, a_row, b, c + row * p.c_stride);
            else strided_tile(1, vectors, &p, a_row, b, c + row * p.c_stride);
        }
    }
}

void KERNEL(multiply_strided)(const strided_products *products) {
    if (products->vectors == 1) strided_rows(1, products);
    else if (products->vectors == PANEL_VECTORS) strided_rows(PANEL_VECTORS, products);
#if BT_LANES == 16
    else if (products->vectors == 2) strided_rows(2, products);
    else strided_rows(3, products);
#endif
}
