/* Convolution as im2col's product, without the copy. With the padding written out, the value for pixel p and depth
 * index k = (channel, tap) lies at corner[p] + reach[k], and product.h takes those two tables as they are:
 *
 *     y[p, o]       = Σₖ x[corner[p] + reach[k]]·weight[k, o]
 *     dweight[k, o] = Σₚ x[reach[k] + corner[p]]·dy[p, o]
 *
 * The input gradient is a convolution of dy. Under a stride s, input i gets only the taps t for which
 * i + padding − t·dilation is a multiple of s, so each remainder of i mod s is a small convolution of its own.
 *
 * Depthwise, each output channel reads its own input channel, and the depth is just the taps. */
#include "kernels/simd/product.h"

enum { LEAST_TASK_WORK = 1 << 18, ENOUGH_TASKS = 8, MAX_PARTS = 32, LEAST_PART_PIXELS = 64 };

/* One axis of a pass. Window j of `count` reads the source at j·step + start + t·spacing for its taps t, and writes
 * the target at target_first + j·target_step. */
typedef struct {
    int64_t source_size, count, step, start, taps, spacing;
    int64_t target_size, target_first, target_step;
    int64_t last_tap, tap_step; /* backward: tap t uses the weight's tap last_tap − t·tap_step */
} sweep;

typedef struct {
    int64_t batch, source_channels, target_channels;
    int64_t groups, group_depth, group_columns; /* depthwise is one group, with no channels in its depth */
    bool depthwise;
    sweep h, w;
    const float *source, *weights; /* weights: packed filters; for the weight gradient, dy */
    float *target;
    bt_epilogue epilogue;
    /* Filled by run_pass: */
    bool framed; /* the windows leave the source, so bands are copied into a frame of zeros */
    int64_t frame_height, frame_width, band_rows;
    const int64_t *reach;
    cut rows;
} pass;

static bool is_depthwise(const bt_conv *conv) {
    return conv->groups > 1 && conv->groups == conv->in && conv->groups == conv->out;
}

static int64_t span_of(const sweep *s) { return bt_max(s->taps - 1, 0) * s->spacing + 1; }
static int64_t extent_of(const sweep *s) { return (s->count - 1) * s->step + span_of(s); }
static bool leaves_source(const sweep *s) { return s->start < 0 || s->start + extent_of(s) > s->source_size; }

static sweep forward_sweep(const bt_window_axis *axis) {
    return (sweep){axis->size, axis->out, axis->stride, -axis->padding, axis->kernel, axis->dilation, axis->out, 0, 1};
}

static sweep backward_sweep(const bt_window_axis *axis, int64_t phase) {
    sweep s = {.source_size = axis->out,
               .count = bt_divide_up(axis->size - phase, axis->stride),
               .step = 1,
               .target_size = axis->size,
               .target_first = phase,
               .target_step = axis->stride};
    for (int64_t tap = axis->kernel - 1; tap >= 0; tap--) {
        int64_t distance = phase + axis->padding - tap * axis->dilation;
        if (distance % axis->stride) continue;
        if (s.taps == 0) {
            s.last_tap = tap;
            s.start = distance / axis->stride;
        } else if (s.taps == 1) {
            s.tap_step = s.last_tap - tap;
            s.spacing = distance / axis->stride - s.start;
        }
        s.taps++;
    }
    return s;
}

static pass new_pass(const bt_conv *conv, sweep h, sweep w, int64_t source_channels, int64_t target_channels) {
    int64_t groups = is_depthwise(conv) ? 1 : conv->groups;
    return (pass){.batch = conv->batch,
                  .source_channels = source_channels,
                  .target_channels = target_channels,
                  .groups = groups,
                  .group_depth = source_channels / conv->groups * h.taps * w.taps,
                  .group_columns = target_channels / groups,
                  .depthwise = is_depthwise(conv),
                  .h = h,
                  .w = w};
}

/* The frames of all images stand one below the other. This is where output row `row` of the batch starts in them. */
static int64_t frame_row(const pass *p, int64_t row) {
    return row / p->h.count * p->frame_height + row % p->h.count * p->h.step;
}

static void copy_framed(const pass *p, int64_t first, int64_t end, float *to) {
    int64_t channels = p->source_channels, left = bt_clamp(-p->w.start, 0, p->frame_width);
    int64_t inside = bt_clamp(p->w.source_size - p->w.start, left, p->frame_width) - left;
    for (int64_t row = first; row < end; row++, to += p->frame_width * channels) {
        int64_t image = row / p->frame_height, y = row % p->frame_height + p->h.start;
        int64_t copied = y >= 0 && y < p->h.source_size ? inside : 0;
        int64_t at = ((image * p->h.source_size + y) * p->w.source_size + p->w.start + left) * channels;
        memset(to, 0, (size_t)float_bytes(left * channels));
        if (copied) memcpy(to + left * channels, p->source + at, (size_t)float_bytes(copied * channels));
        memset(to + (left + copied) * channels, 0, (size_t)float_bytes((p->frame_width - left - copied) * channels));
    }
}

/* A few output rows: their source values, and for each pixel its window's corner and its place in the target. */
typedef struct {
    const float *values;
    int64_t *corners, *places, pixels;
} band;

static band load_band(const pass *p, int64_t first, int64_t end, void *scratch) {
    int64_t capacity = p->band_rows * p->w.count, top = frame_row(p, first);
    band b = {.corners = scratch, .places = (int64_t *)scratch + capacity};
    float *frame = (float *)((char *)scratch + bt_round_up(2 * capacity * (int64_t)sizeof(int64_t), BT_ALIGNMENT));
    if (p->framed) copy_framed(p, top, frame_row(p, end - 1) + span_of(&p->h), frame);
    b.values = p->framed ? frame : p->source + ((top + p->h.start) * p->frame_width + p->w.start) * p->source_channels;
    for (int64_t row = first; row < end; row++, b.pixels += p->w.count) {
        int64_t y = row / p->h.count * p->h.target_size + p->h.target_first + row % p->h.count * p->h.target_step;
        int64_t corner = (frame_row(p, row) - top) * p->frame_width * p->source_channels;
        int64_t place = (y * p->w.target_size + p->w.target_first) * p->target_channels;
        int64_t corner_step = p->w.step * p->source_channels, place_step = p->w.target_step * p->target_channels;
        for (int64_t x = 0, count = p->w.count; x < count; x++) {
            b.corners[b.pixels + x] = corner + x * corner_step;
            b.places[b.pixels + x] = place + x * place_step;
        }
    }
    return b;
}

/* Where in a pixel of the source the values for this panel of this group start. */
static int64_t source_channel(const pass *p, int64_t group, int64_t column) {
    return p->depthwise ? column : group * (p->source_channels / p->groups);
}

static int64_t packed_group_size(const pass *p) { return bt_round_up(p->group_columns, LANES) * p->group_depth; }

/* The part of an image array that the band after the one at `row` touches: bands run through it at an even pace. */
static stream next_band(const pass *p, int64_t row, const float *array, int64_t image_size) {
    double pace = (double)image_size / (double)p->h.count;
    int64_t end = bt_min(row + 2 * p->band_rows, p->rows.items);
    return stream_of(array, (int64_t)(pace * (double)(row + p->band_rows)), (int64_t)(pace * (double)end));
}

/* A target that the pass fills only here and there is left to the hardware. */
static lookahead look_past(const pass *p, int64_t row, const float *target) {
    bool dense = p->h.target_step == 1 && p->w.target_step == 1, skips_source = p->h.step > span_of(&p->h);
    return (lookahead){
        {next_band(p, row, skips_source ? NULL : p->source, p->h.source_size * p->w.source_size * p->source_channels),
         next_band(p, row, dense ? target : NULL, p->h.count * p->w.count * p->target_channels)}};
}

static void convolve_band(const pass *p, const band *b, lookahead ahead) {
    for (int64_t group = 0; group < p->groups; group++)
        for (int64_t column = 0; column < p->group_columns; column += PANEL, ahead = (lookahead){0}) {
            int64_t columns = bt_min(PANEL, p->group_columns - column), channel = group * p->group_columns + column;
            KERNEL(multiply_gathered)
            (&(gathered_product){.rows = b->pixels,
                                 .columns = columns,
                                 .depth = p->group_depth,
                                 .a = b->values + source_channel(p, group, column),
                                 .a_rows = b->corners,
                                 .a_columns = p->reach,
                                 .b = p->weights + group * packed_group_size(p) + column * p->group_depth,
                                 .b_stride = bt_round_up(columns, LANES),
                                 .c = p->target + channel,
                                 .c_rows = b->places,
                                 .depthwise = p->depthwise,
                                 .epilogue = epilogue_from(&p->epilogue, channel, channel),
                                 .ahead = ahead});
        }
}

static void convolve_task(const void *data, int64_t task, void *scratch) {
    const pass *p = data;
    range rows = share_of(p->rows, task);
    for (int64_t row = rows.first; row < rows.end; row += p->band_rows) {
        band b = load_band(p, row, bt_min(row + p->band_rows, rows.end), scratch);
        convolve_band(p, &b, look_past(p, row, p->target));
    }
}

/* A task adds its bands' shares into a partial dweight of its own, [depth, out]. */
static void weight_gradient_task(const void *data, int64_t task, void *scratch) {
    const pass *p = data;
    range rows = share_of(p->rows, task);
    float *partial = p->target + task * p->group_depth * p->target_channels;
    for (int64_t row = rows.first; row < rows.end; row += p->band_rows) {
        band b = load_band(p, row, bt_min(row + p->band_rows, rows.end), scratch);
        lookahead ahead = look_past(p, row, p->weights);
        for (int64_t group = 0; group < p->groups; group++)
            for (int64_t column = 0; column < p->group_columns; column += PANEL, ahead = (lookahead){0}) {
                int64_t channel = group * p->group_columns + column;
                KERNEL(multiply_gathered)
                (&(gathered_product){.rows = p->group_depth,
                                     .columns = bt_min(PANEL, p->group_columns - column),
                                     .depth = b.pixels,
                                     .a = b.values + source_channel(p, group, column),
                                     .a_rows = p->reach,
                                     .a_columns = b.corners,
                                     .b = p->weights + b.places[0] + channel,
                                     .b_stride = p->target_channels,
                                     .c = partial + channel,
                                     .c_rows = p->reach + p->group_depth,
                                     .depthwise = p->depthwise,
                                     .epilogue.addend = row > rows.first ? partial + channel : NULL,
                                     .ahead = ahead});
            }
    }
}

static int run_pass(pass *p, int64_t tasks, bt_task *task) {
    p->rows = (cut){p->batch * p->h.count, tasks};
    p->band_rows = bt_min(bt_divide_up(BT_BAND_PIXELS, p->w.count), p->rows.items);
    p->framed = leaves_source(&p->h) || leaves_source(&p->w);
    p->frame_height = p->framed ? extent_of(&p->h) : p->h.source_size;
    p->frame_width = p->framed ? extent_of(&p->w) : p->w.source_size;
    /* After reach[k] comes a second table: where row k of a partial dweight starts. */
    int64_t *reach = bt_block_take(2 * p->group_depth * (int64_t)sizeof *reach);
    if (!reach) return BATON_ERROR_MEMORY;
    for (int64_t k = 0, channel = 0; k < p->group_depth; channel++)
        for (int64_t y = 0; y < p->h.taps; y++)
            for (int64_t x = 0; x < p->w.taps; x++, k++) {
                reach[k] = (y * p->h.spacing * p->frame_width + x * p->w.spacing) * p->source_channels + channel;
                reach[p->group_depth + k] = k * p->target_channels;
            }
    p->reach = reach;
    int64_t images = bt_divide_up(p->band_rows, p->h.count) + 1;
    int64_t frame_rows = p->framed ? p->band_rows * p->h.step + images * span_of(&p->h) : 0;
    int64_t scratch = 2 * (p->band_rows * p->w.count * (int64_t)sizeof(int64_t) + BT_ALIGNMENT) +
                      float_bytes(frame_rows * p->frame_width * p->source_channels);
    int status = bt_parallel(tasks, task, p, scratch);
    bt_block_give(reach);
    return status;
}

/* In multiply-adds, where a value read or written counts as a few. */
static int64_t work_of(const pass *p) {
    double values = (double)(p->batch * p->h.count * p->w.count) * (double)bt_max(p->target_channels, LANES);
    return (int64_t)fmin(values * (double)(p->group_depth + 16), 0x1p62);
}

static int convolve(pass *p) {
    int64_t rows = p->batch * p->h.count, full_bands = rows * p->w.count / BT_BAND_PIXELS;
    int64_t most = bt_min(bt_clamp(full_bands, ENOUGH_TASKS, MAX_PASS_TASKS), rows);
    return run_pass(p, bt_task_count(work_of(p), LEAST_TASK_WORK, most), convolve_task);
}

static pass forward_pass(const bt_conv *conv) {
    return new_pass(conv, forward_sweep(&conv->h), forward_sweep(&conv->w), conv->in, conv->out);
}

/* Packing fills one vector of columns at a time: [group][panel][depth][the panel's columns]. */
typedef struct {
    const bt_conv *conv;
    const pass *p;
    const float *weight;
    float *packed;
    bool backward;
    cut vectors;
} pack_job;

static void pack_backward(const pack_job *job, const float *weight, int64_t width, float *to, int64_t stride) {
    const sweep *h = &job->p->h, *w = &job->p->w;
    int64_t taps = bt_conv_taps(job->conv), filters = job->conv->out / job->conv->groups;
    for (int64_t filter = 0; filter < filters; filter++, weight += bt_conv_depth(job->conv))
        for (int64_t y = 0; y < h->taps; y++)
            for (int64_t x = 0; x < w->taps; x++, to += stride) {
                int64_t tap = (h->last_tap - y * h->tap_step) * job->conv->w.kernel + w->last_tap - x * w->tap_step;
                for (int64_t lane = 0; lane < width; lane++) to[lane] = weight[lane * taps + tap];
            }
}

static void pack_task(const void *data, int64_t task, void *scratch) {
    const pack_job *job = data;
    const pass *p = job->p;
    int64_t padded = bt_round_up(p->group_columns, LANES), depth = bt_conv_depth(job->conv);
    range vectors = share_of(job->vectors, task);
    for (int64_t i = vectors.first; i < vectors.end; i++) {
        int64_t group = i * LANES / padded, column = i * LANES % padded, panel = column / PANEL * PANEL;
        int64_t stride = bt_min(PANEL, padded - panel), width = bt_min(LANES, p->group_columns - column);
        float *to = job->packed + group * packed_group_size(p) + panel * p->group_depth + column - panel;
        const float *weight = job->weight + group * (job->conv->out / p->groups) * depth;
        for (int64_t k = 0; width < LANES && k < p->group_depth; k++) store(to + k * stride, splat(0));
        if (job->backward) pack_backward(job, weight + column * bt_conv_taps(job->conv), width, to, stride);
        else KERNEL(transpose_block)(weight + column * depth, depth, to, stride, width, depth);
    }
}

static float *pack_for(const bt_conv *conv, const pass *p, const float *weight, bool backward) {
    int64_t size = p->groups * packed_group_size(p), vectors = p->groups * bt_divide_up(p->group_columns, LANES);
    pack_job job = {conv, p, weight, bt_block_take(float_bytes(size)), backward, cut_pass(vectors, size)};
    if (job.packed) bt_parallel(job.vectors.tasks, pack_task, &job, 0);
    return job.packed;
}

static float *pack(const bt_conv *conv, const float *weight) {
    pass p = forward_pass(conv);
    return pack_for(conv, &p, weight, false);
}

static int forward(const bt_conv *conv, const float *x, const float *packed, const bt_epilogue *epilogue, float *y) {
    pass p = forward_pass(conv);
    p.source = x;
    p.weights = packed;
    p.target = y;
    p.epilogue = *epilogue;
    return convolve(&p);
}

static int input_gradient(const bt_conv *conv, const float *dy, const float *weight, float *dx, bool add) {
    int status = 0;
    for (int64_t y = 0; y < bt_min(conv->h.stride, conv->h.size); y++)
        for (int64_t x = 0; !status && x < bt_min(conv->w.stride, conv->w.size); x++) {
            pass p = new_pass(conv, backward_sweep(&conv->h, y), backward_sweep(&conv->w, x), conv->out, conv->in);
            if (add && !p.group_depth) continue;
            float *packed = pack_for(conv, &p, weight, true);
            p.source = dy;
            p.weights = packed;
            p.target = dx;
            p.epilogue.addend = add ? dx : NULL;
            status = packed ? convolve(&p) : BATON_ERROR_MEMORY;
            bt_block_give(packed);
        }
    return status;
}

static int weight_gradient(const bt_conv *conv, const float *x, const float *dy, float *dweight, bool add) {
    pass p = forward_pass(conv);
    int64_t depth = bt_conv_depth(conv), pixels = bt_conv_pixels(conv);
    /* Each part costs a pass over the weights, so only much work gets more than two. */
    int64_t most = bt_clamp(pixels / BT_BAND_PIXELS / 4, pixels >= LEAST_PART_PIXELS ? 2 : 1, MAX_PARTS);
    int64_t parts = bt_task_count(work_of(&p), LEAST_TASK_WORK, bt_min(most, conv->batch * conv->h.out));
    p.source = x;
    p.weights = dy;
    p.target = bt_block_take(float_bytes(parts * depth * conv->out));
    int status = p.target ? run_pass(&p, parts, weight_gradient_task) : BATON_ERROR_MEMORY;
    if (!status) KERNEL(merge_filters)(p.target, parts, depth, conv->out, dweight, add);
    bt_block_give(p.target);
    return status;
}

const bt_conv_algorithm KERNEL(conv_direct) = {pack, forward, input_gradient, weight_gradient};
