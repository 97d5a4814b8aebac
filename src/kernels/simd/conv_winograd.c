/* Convolution at stride 1 by Winograd's F(4×4, 3×3) or F(2×2, 5×5); winograd.h derives the transforms. An image is cut
 * into tiles of 4×4 or 2×2 outputs. After the transforms, the sum over channels is 36 separate matrix products,
 *
 *     M[point] [tiles, out] = V[point] [tiles, in] · U[point] [in, out]
 *
 * which is 36 multiplications a tile for the direct 144 or 100. A thread takes a block of tiles through all three
 * stages, so that V and M never leave its cache. The input gradient is the same on flipped filters. The weight gradient
 * adds up dU = Vᵀ·dM over many tiles, and is transformed back once. */
#include "kernels/simd/product.h"
#include "kernels/simd/winograd.h"

enum { POINTS = 36, CACHED_FLOATS = 1 << 20, GRADIENT_BLOCK_TILES = 32, MAX_PARTS = 32 };
enum { LEAST_TASK_WORK = 1 << 18, LEAST_TASK_CHANNELS = 64 };

typedef struct {
    int64_t height, width, channels;
} image_shape;

typedef struct {
    image_shape in, out;
    int64_t padding_top, padding_left, tiles_down, tiles_across, block;
    int64_t kernel, side;          /* of a filter, and of a tile of outputs; they add up to 7 */
    int64_t in_padded, out_padded; /* the channels, rounded up to whole vectors */
    const float *source, *filters; /* filters: U as [panel][point][in][the panel's columns]; or dy */
    float *target;
    bt_epilogue epilogue;
    cut tiles;
    int64_t panel_tasks; /* where tiles are few, tasks also share out the panels */
} pass;

/* Floats from one point's matrix to the next; the odd cache line keeps the 36 out of each other's cache sets. */
static int64_t plane_size(int64_t rows, int64_t columns) { return bt_round_up(rows * columns, 32) + 16; }

/* A tile's first pixel, which may lie in the padding. */
typedef struct {
    int64_t image, y, x;
} corner;

static corner corner_of(const pass *p, int64_t tile) {
    int64_t row = tile / p->tiles_across;
    return (corner){row / p->tiles_down, row % p->tiles_down * p->side, tile % p->tiles_across * p->side};
}

INLINE corner next_corner(const pass *p, corner at) {
    if (at.x + p->side < p->out.width) return (corner){at.image, at.y, at.x + p->side};
    return at.y + p->side < p->out.height ? (corner){at.image, at.y + p->side, 0} : (corner){at.image + 1, 0, 0};
}

/* The part of a side×side tile that lies in its image. */
typedef struct {
    int64_t offset, row_stride, channels; /* of the first pixel, and on from it */
    range rows, columns;
    bool whole;
} patch;

INLINE patch patch_at(const image_shape *shape, int64_t image, int64_t y, int64_t x, int side) {
    return (patch){((image * shape->height + y) * shape->width + x) * shape->channels,
                   shape->width * shape->channels,
                   shape->channels,
                   {-y, shape->height - y},
                   {-x, shape->width - x},
                   y >= 0 && x >= 0 && y + side <= shape->height && x + side <= shape->width};
}

INLINE bool holds(range r, int64_t i) { return i >= r.first && i < r.end; }

/* Bᵀ d B of 6×6 inputs, or A dy Aᵀ of a tile's gradients, for one vector of channels. */
INLINE void transform_patch(int side, const float *image, const patch *from, int64_t channel, int64_t width, bool whole,
                            float *to, int64_t plane) {
    vec half[6][6], line[6];
    UNROLL
    for (int y = 0; y < side; y++) {
        int64_t at = from->offset + y * from->row_stride + channel;
        HIDE(at);
        const float *row = image + at;
        bool row_inside = whole || holds(from->rows, y);
        UNROLL
        for (int x = 0; x < side; x++)
            line[x] = whole || (row_inside && holds(from->columns, x)) ? load_first(row + x * from->channels, width)
                                                                       : splat(0);
        if (side == 6) transform_input(line, &half[0][y], 6);
        else to_points(MATRIX_A, side, line, &half[0][y], 6);
    }
    UNROLL
    for (int x = 0; x < 6; x++) {
        if (side == 6) transform_input(half[x], line, 1);
        else to_points(MATRIX_A, side, half[x], line, 1);
        UNROLL
        for (int y = 0; y < 6; y++, to += plane) {
            HIDE(to);
            store(to, line[y]);
        }
    }
}

/* Fills to[point][tile][channel] for some channels of a block of tiles. Point 6x + y is column x, row y. */
INLINE void transform_tiles(int side, const pass *p, const float *image, range tiles, range channels, float *to) {
    int64_t stride = bt_round_up(channels.end - channels.first, LANES), plane = plane_size(p->block, stride);
    corner at = corner_of(p, tiles.first);
    for (int64_t tile = tiles.first; tile < tiles.end; tile++, at = next_corner(p, at)) {
        patch from = side == 6 ? patch_at(&p->in, at.image, at.y - p->padding_top, at.x - p->padding_left, 6)
                               : patch_at(&p->out, at.image, at.y, at.x, side);
        for (int64_t c = channels.first; c < channels.end; c += LANES, to += LANES) {
            if (channels.end - c < LANES) transform_patch(side, image, &from, c, channels.end - c, false, to, plane);
            else if (from.whole) transform_patch(side, image, &from, c, LANES, true, to, plane);
            else transform_patch(side, image, &from, c, LANES, false, to, plane);
        }
    }
}

static void transform_inputs(const pass *p, range tiles, float *v) {
    transform_tiles(6, p, p->source, tiles, (range){0, p->in.channels}, v);
}

static void transform_gradients(const pass *p, range tiles, range channels, float *dm) {
    if (p->side == 4) transform_tiles(4, p, p->filters, tiles, channels, dm);
    else transform_tiles(2, p, p->filters, tiles, channels, dm);
}

/* Aᵀ m A, through the epilogue and stored, for one vector of channels. */
INLINE void store_patch(int side, const pass *p, const float *m, int64_t plane, const patch *to, int64_t channel,
                        int64_t width, bool whole) {
    vec half[4][6], line[6];
    UNROLL
    for (int x = 0; x < 6; x++) {
        UNROLL
        for (int y = 0; y < 6; y++, m += plane) {
            HIDE(m);
            line[y] = load(m);
        }
        from_points(MATRIX_A, side, line, &half[0][x], 6);
    }
    epilogue_vectors epilogue = load_epilogue(&p->epilogue, channel, width);
    const float *addend = p->epilogue.addend;
    float *target = p->target;
    UNROLL
    for (int y = 0; y < side; y++) {
        from_points(MATRIX_A, side, half[y], line, 1);
        int64_t row = to->offset + y * to->row_stride + channel;
        HIDE(row);
        UNROLL
        for (int x = 0; x < side; x++)
            if (whole || (y < to->rows.end && x < to->columns.end))
                store_with_epilogue(target, row + x * to->channels, line[x], epilogue, addend, width);
    }
}

INLINE void store_tiles(int side, const pass *p, const float *m, int64_t plane, range tiles, range channels) {
    corner at = corner_of(p, tiles.first);
    for (int64_t tile = tiles.first; tile < tiles.end; tile++, at = next_corner(p, at)) {
        patch to = patch_at(&p->out, at.image, at.y, at.x, side);
        for (int64_t c = channels.first; c < channels.end; c += LANES, m += LANES) {
            if (to.whole && channels.end - c >= LANES) store_patch(side, p, m, plane, &to, c, LANES, true);
            else store_patch(side, p, m, plane, &to, c, channels.end - c, false);
        }
    }
}

static int64_t panel_count(const pass *p) { return bt_divide_up(p->out.channels, PANEL); }
static range panel_channels(const pass *p, int64_t panel) {
    return (range){panel * PANEL, bt_min((panel + 1) * PANEL, p->out.channels)};
}
static int64_t panel_stride(const pass *p, int64_t panel) { return bt_min(PANEL, p->out_padded - panel * PANEL); }

/* Floats of V, of one panel's M, and of U or dU in the panels before this one. */
static int64_t v_size(const pass *p) { return POINTS * plane_size(p->block, p->in_padded); }
static int64_t m_size(const pass *p) { return POINTS * plane_size(p->block, panel_stride(p, 0)); }
static int64_t u_size(const pass *p, int64_t panels) {
    return panels * POINTS * plane_size(p->in.channels, panel_stride(p, 0));
}

/* The part of an image array that the block after these tiles newly touches. Tiles run through an array at an even
 * pace, a tile's height ahead. */
static stream next_block(const pass *p, range tiles, const float *array, const image_shape *shape) {
    int64_t row = shape->width * shape->channels;
    double pace = (double)(shape->height * row) / (double)(p->tiles_down * p->tiles_across);
    int64_t end = bt_min(tiles.end + p->block, p->tiles.items);
    return stream_of(array, (int64_t)(pace * (double)tiles.end) + p->side * row,
                     (int64_t)(pace * (double)end) + p->side * row);
}

static void convolve_task(const void *data, int64_t task, void *scratch) {
    const pass *p = data;
    range all = share_of(p->tiles, task / p->panel_tasks);
    range panels = share_of((cut){panel_count(p), p->panel_tasks}, task % p->panel_tasks);
    float *v = scratch, *m = v + v_size(p);
    for (int64_t first = all.first; first < all.end; first += p->block) {
        range tiles = {first, bt_min(first + p->block, all.end)};
        transform_inputs(p, tiles, v);
        const float *addend = p->epilogue.addend == p->target ? NULL : p->epilogue.addend;
        lookahead ahead = {{next_block(p, tiles, p->source, &p->in), next_block(p, tiles, p->target, &p->out),
                            next_block(p, tiles, addend, &p->out)}};
        for (int64_t panel = panels.first; panel < panels.end; panel++, ahead = (lookahead){0}) {
            int64_t stride = panel_stride(p, panel), m_plane = plane_size(p->block, stride);
            KERNEL(multiply_strided)
            (&(strided_products){.count = POINTS,
                                 .rows = tiles.end - tiles.first,
                                 .vectors = stride / LANES,
                                 .depth = p->in.channels,
                                 .a = v,
                                 .a_next = v_size(p) / POINTS,
                                 .a_row_stride = p->in_padded,
                                 .a_column_stride = 1,
                                 .b = p->filters + u_size(p, panel),
                                 .b_next = plane_size(p->in.channels, stride),
                                 .b_stride = stride,
                                 .c = m,
                                 .c_next = m_plane,
                                 .c_stride = stride,
                                 .ahead = ahead});
            if (p->side == 4) store_tiles(4, p, m, m_plane, tiles, panel_channels(p, panel));
            else store_tiles(2, p, m, m_plane, tiles, panel_channels(p, panel));
        }
    }
}

/* Gᵀ dU G for one panel, into partial [in, kernel, kernel, out]. */
INLINE void store_filter_gradients(int kernel, const pass *p, const float *du, int64_t panel, float *partial) {
    range channels = panel_channels(p, panel);
    int64_t plane = plane_size(p->in.channels, panel_stride(p, panel));
    for (int64_t in = 0; in < p->in.channels; in++)
        for (int64_t out = channels.first; out < channels.end; out += LANES, du += LANES) {
            vec half[5][6], line[6];
            for (int x = 0; x < 6; x++) {
                for (int y = 0; y < 6; y++) line[y] = load(du + (6 * x + y) * plane);
                from_points(MATRIX_G, kernel, line, &half[0][x], 6);
            }
            for (int64_t y = 0; y < kernel; y++) {
                from_points(MATRIX_G, kernel, half[y], line, 1);
                float *row = partial + (in * kernel + y) * kernel * p->out.channels + out;
                for (int x = 0; x < kernel; x++) store_first(row + x * p->out.channels, line[x], channels.end - out);
            }
        }
}

static void weight_gradient_task(const void *data, int64_t task, void *scratch) {
    const pass *p = data;
    range all = share_of(p->tiles, task / p->panel_tasks);
    range panels = share_of((cut){panel_count(p), p->panel_tasks}, task % p->panel_tasks);
    float *v = scratch, *dm = v + v_size(p), *du = dm + m_size(p);
    float *partial = p->target + task / p->panel_tasks * p->kernel * p->kernel * p->in.channels * p->out.channels;
    for (int64_t first = all.first; first < all.end; first += p->block) {
        range tiles = {first, bt_min(first + p->block, all.end)};
        transform_inputs(p, tiles, v);
        lookahead ahead = {{next_block(p, tiles, p->source, &p->in), next_block(p, tiles, p->filters, &p->out)}};
        for (int64_t panel = panels.first; panel < panels.end; panel++, ahead = (lookahead){0}) {
            int64_t stride = panel_stride(p, panel);
            float *panel_du = du + u_size(p, panel - panels.first);
            transform_gradients(p, tiles, panel_channels(p, panel), dm);
            KERNEL(multiply_strided)
            (&(strided_products){.count = POINTS,
                                 .rows = p->in.channels,
                                 .vectors = stride / LANES,
                                 .depth = tiles.end - tiles.first,
                                 .a = v,
                                 .a_next = v_size(p) / POINTS,
                                 .a_row_stride = 1,
                                 .a_column_stride = p->in_padded,
                                 .b = dm,
                                 .b_next = plane_size(p->block, stride),
                                 .b_stride = stride,
                                 .c = panel_du,
                                 .c_next = plane_size(p->in.channels, stride),
                                 .c_stride = stride,
                                 .add = first > all.first,
                                 .ahead = ahead});
            if (tiles.end < all.end) continue;
            if (p->kernel == 3) store_filter_gradients(3, p, panel_du, panel, partial);
            else store_filter_gradients(5, p, panel_du, panel, partial);
        }
    }
}

static pass new_pass(const bt_conv *conv, bool backward) {
    image_shape x = {conv->h.size, conv->w.size, conv->in}, y = {conv->h.out, conv->w.out, conv->out};
    pass p = {x, y, conv->h.padding, conv->w.padding};
    if (backward) p = (pass){y, x, conv->h.kernel - 1 - conv->h.padding, conv->w.kernel - 1 - conv->w.padding};
    p.kernel = conv->h.kernel;
    p.side = 7 - p.kernel;
    p.tiles_down = bt_divide_up(p.out.height, p.side);
    p.tiles_across = bt_divide_up(p.out.width, p.side);
    p.tiles.items = conv->batch * p.tiles_down * p.tiles_across;
    p.in_padded = bt_round_up(p.in.channels, LANES);
    p.out_padded = bt_round_up(p.out.channels, LANES);
    return p;
}

/* Blocks of `block` tiles go to at most `most` tasks. If that leaves only one, the panels are shared out instead, but
 * among few tasks, since each transforms all the tiles. */
static void cut_tiles(pass *p, int64_t block, int64_t most) {
    double work = (double)(p->tiles.items * POINTS) * (double)(p->in.channels + LANES) * (double)p->out_padded;
    int64_t worthwhile = bt_task_count((int64_t)fmin(work, 0x1p62), LEAST_TASK_WORK, MAX_PASS_TASKS);
    p->tiles.tasks = bt_task_count(p->tiles.items, block, bt_min(most, worthwhile));
    int64_t panel_tasks = bt_min(panel_count(p), bt_max(2, p->out_padded / LEAST_TASK_CHANNELS));
    p->panel_tasks = p->tiles.tasks == 1 && p->tiles.items < block ? bt_min(panel_tasks, worthwhile) : 1;
    if (p->panel_tasks == 1 && p->tiles.tasks == 1)
        p->tiles.tasks = bt_task_count(p->tiles.items, 2, bt_min(2, worthwhile));
    p->block = bt_min(block, bt_divide_up(p->tiles.items, p->tiles.tasks));
}

static int convolve(pass *p) {
    /* Two of the product's tiles keep V and M nearest. Filters too large for the cache are read less often with four.
     */
    int64_t tile_height = tile_rows((int)(panel_stride(p, 0) / LANES));
    cut_tiles(p, (u_size(p, panel_count(p)) > CACHED_FLOATS ? 4 : 2) * tile_height, MAX_PASS_TASKS);
    return bt_parallel(p->tiles.tasks * p->panel_tasks, convolve_task, p, float_bytes(v_size(p) + m_size(p)));
}

typedef struct {
    const pass *p;
    const float *weight;
    bool flipped;
    cut channels;
} pack_job;

/* The taps of one input channel's filters, a lane for each output channel from `out` on. Flipped, the weight's two
 * channel axes swap, and its taps run backward. */
INLINE void load_filters(int taps, const pack_job *job, int64_t in, int64_t out, vec *g) {
    const pass *p = job->p;
    int64_t out_step = job->flipped ? taps : taps * p->in.channels;
    const float *first = job->weight + in * (job->flipped ? taps * p->out.channels : taps) + out * out_step;
    for (int tap = 0; tap < taps; tap += LANES) {
        vec rows[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            rows[lane] = out + lane < p->out.channels ? load(first + lane * out_step + tap) : splat(0);
        transpose_lanes(rows);
        UNROLL
        for (int i = 0; i < LANES; i++)
            if (tap + i < taps) g[job->flipped ? taps - 1 - tap - i : tap + i] = rows[i];
    }
}

/* G g Gᵀ */
INLINE void pack_filters(int kernel, const pack_job *job, int64_t in, int64_t out) {
    const pass *p = job->p;
    int64_t stride = panel_stride(p, out / PANEL), plane = plane_size(p->in.channels, stride);
    float *u = p->target + u_size(p, out / PANEL) + in * stride + out % PANEL;
    vec g[25], half[6][5], line[6];
    load_filters(kernel * kernel, job, in, out, g);
    for (int64_t y = 0; y < kernel; y++) to_points(MATRIX_G, kernel, g + y * kernel, &half[0][y], 5);
    for (int x = 0; x < 6; x++) {
        to_points(MATRIX_G, kernel, half[x], line, 1);
        for (int y = 0; y < 6; y++, u += plane) store(u, line[y]);
    }
}

static void pack_task(const void *data, int64_t task, void *scratch) {
    const pack_job *job = data;
    const pass *p = job->p;
    range channels = share_of(job->channels, task);
    for (int64_t in = channels.first; in < channels.end; in++)
        for (int64_t out = 0; out < p->out.channels; out += LANES) {
            if (p->kernel == 3) pack_filters(3, job, in, out);
            else pack_filters(5, job, in, out);
        }
}

static float *transform_filters(pass p, const float *weight, bool flipped) {
    int64_t size = u_size(&p, panel_count(&p));
    pack_job job = {&p, weight, flipped, cut_pass(p.in.channels, size)};
    p.target = bt_block_take(float_bytes(size));
    if (p.target) bt_parallel(job.channels.tasks, pack_task, &job, 0);
    return p.target;
}

static float *pack(const bt_conv *conv, const float *weight) {
    return transform_filters(new_pass(conv, false), weight, false);
}

static int forward(const bt_conv *conv, const float *x, const float *packed, const bt_epilogue *epilogue, float *y) {
    pass p = new_pass(conv, false);
    p.source = x;
    p.filters = packed;
    p.target = y;
    p.epilogue = *epilogue;
    return convolve(&p);
}

static int input_gradient(const bt_conv *conv, const float *dy, const float *weight, float *dx, bool add) {
    pass p = new_pass(conv, true);
    float *flipped = transform_filters(p, weight, true);
    p.source = dy;
    p.filters = flipped;
    p.target = dx;
    p.epilogue.addend = add ? dx : NULL;
    int status = flipped ? convolve(&p) : BATON_ERROR_MEMORY;
    bt_block_give(flipped);
    return status;
}

static int weight_gradient(const bt_conv *conv, const float *x, const float *dy, float *dweight, bool add) {
    pass p = new_pass(conv, false);
    /* Each part costs a transform of all filters, so only many tiles get more than two. */
    cut_tiles(&p, GRADIENT_BLOCK_TILES, bt_clamp(p.tiles.items / 128, 2, MAX_PARTS));
    int64_t du_size = u_size(&p, bt_divide_up(panel_count(&p), p.panel_tasks));
    p.source = x;
    p.filters = dy;
    p.target = bt_block_take(float_bytes(p.tiles.tasks * bt_conv_depth(conv) * conv->out));
    if (!p.target) return BATON_ERROR_MEMORY;
    int status = bt_parallel(p.tiles.tasks * p.panel_tasks, weight_gradient_task, &p,
                             float_bytes(v_size(&p) + m_size(&p) + du_size));
    if (!status) KERNEL(merge_filters)(p.target, p.tiles.tasks, bt_conv_depth(conv), conv->out, dweight, add);
    bt_block_give(p.target);
    return status;
}

const bt_conv_algorithm KERNEL(conv_winograd) = {pack, forward, input_gradient, weight_gradient};
