#include "kernels/simd/kernels.h"

typedef struct {
    bt_pooling p;
    const float *from;
    float *to;
    bool add;
    cut work;
} job;

/* The inputs that output `index` covers. */
INLINE range window_of(const bt_window_axis *axis, int64_t index) {
    if (!axis->kernel)
        return (range){index * axis->size / axis->out, bt_divide_up((index + 1) * axis->size, axis->out)};
    int64_t first = index * axis->stride - axis->padding;
    return (range){bt_max(first, 0), bt_min(first + axis->kernel, axis->size)};
}

/* What a mean divides by: padding counts. */
INLINE float window_area(const bt_pooling *p, range ys, range xs) {
    return (float)(p->h.kernel ? p->h.kernel * p->w.kernel : (ys.end - ys.first) * (xs.end - xs.first));
}

INLINE vec pixel_index(const bt_pooling *p, int64_t y, int64_t x) {
    return (vec)((ivec){0} + (int32_t)(y * p->w.size + x));
}

INLINE vec window_max(const bt_pooling *p, const float *image, range ys, range xs, int64_t width, vec *winner) {
    vec best = splat(-INFINITY);
    *winner = pixel_index(p, ys.first, xs.first);
    for (int64_t y = ys.first; y < ys.end; y++)
        for (int64_t x = xs.first; x < xs.end; x++) {
            vec value = load_first(image + (y * p->w.size + x) * p->channels, width);
            ivec wins = beats(value, best);
            best = blend(wins, value, best);
            *winner = blend(wins, pixel_index(p, y, x), *winner);
        }
    return best;
}

/* Kahan's summation, since a window may be a whole image or a long signal. */
INLINE vec window_mean(const bt_pooling *p, const float *image, range ys, range xs, int64_t width) {
    enum { RUN = 64 };
    vec sum = {0}, lost = {0};
    for (int64_t y = ys.first; y < ys.end; y++)
        for (int64_t first = xs.first; first < xs.end; first += RUN) {
            vec run = lost;
            for (int64_t x = first; x < bt_min(first + RUN, xs.end); x++)
                run += load_first(image + (y * p->w.size + x) * p->channels, width);
            vec next = sum + run;
            lost = blend(magnitude(next) < INFINITY, run - (next - sum), splat(0));
            sum = next;
        }
    return sum / window_area(p, ys, xs);
}

static void forward_task(const void *data, int64_t task, void *scratch) {
    job j = *(const job *)data;
    const bt_pooling *p = &j.p;
    range rows = share_of(j.work, task);
    for (int64_t row = rows.first; row < rows.end; row++) {
        const float *image = j.from + row / p->h.out * p->h.size * p->w.size * p->channels;
        range ys = window_of(&p->h, row % p->h.out);
        for (int64_t column = 0; column < p->w.out; column++) {
            range xs = window_of(&p->w, column);
            for (int64_t c = 0, at = (row * p->w.out + column) * p->channels; c < p->channels; c += LANES) {
                int64_t width = p->channels - c;
                vec winner = {0};
                vec y = p->max ? window_max(p, image + c, ys, xs, width, &winner)
                               : window_mean(p, image + c, ys, xs, width);
                store_first(j.to + at + c, y, width);
                if (p->winners) store_first((float *)p->winners + at + c, winner, width);
            }
        }
    }
}

static int64_t input_size(const bt_pooling *p) { return p->batch * p->h.size * p->w.size * p->channels; }

void KERNEL(pool_forward)(const bt_pooling *p, const float *x, float *y) {
    job j = {.p = *p, .from = x, .to = y, .work = cut_pass(p->batch * p->h.out, input_size(p))};
    bt_parallel(j.work.tasks, forward_task, &j, 0);
}

INLINE void spread_window(const job *j, float *image, int64_t at, range ys, range xs, int64_t width) {
    const bt_pooling *p = &j->p;
    vec dy = load_first(j->from + at, width), winner = {0};
    if (p->max) winner = load_first((const float *)p->winners + at, width);
    else dy /= window_area(p, ys, xs);
    for (int64_t y = ys.first; y < ys.end; y++)
        for (int64_t x = xs.first; x < xs.end; x++) {
            float *dx = image + (y * p->w.size + x) * p->channels;
            vec share = p->max ? blend((ivec)winner == (ivec)pixel_index(p, y, x), dy, splat(0)) : dy;
            store_first(dx, load_first(dx, width) + share, width);
        }
}

/* Windows may overlap, so a task takes whole images. */
static void backward_task(const void *data, int64_t task, void *scratch) {
    job j = *(const job *)data;
    const bt_pooling *p = &j.p;
    int64_t image_size = p->h.size * p->w.size * p->channels;
    range images = share_of(j.work, task);
    for (int64_t row = images.first * p->h.out; row < images.end * p->h.out; row++) {
        float *image = j.to + row / p->h.out * image_size;
        if (!j.add && row % p->h.out == 0) memset(image, 0, (size_t)float_bytes(image_size));
        range ys = window_of(&p->h, row % p->h.out);
        for (int64_t column = 0; column < p->w.out; column++) {
            range xs = window_of(&p->w, column);
            for (int64_t c = 0; c < p->channels; c += LANES)
                spread_window(&j, image + c, (row * p->w.out + column) * p->channels + c, ys, xs, p->channels - c);
        }
    }
}

void KERNEL(pool_backward)(const bt_pooling *p, const float *dy, float *dx, bool add) {
    job j = {.p = *p, .from = dy, .to = dx, .add = add, .work = cut_pass(p->batch, input_size(p))};
    bt_parallel(j.work.tasks, backward_task, &j, 0);
}
