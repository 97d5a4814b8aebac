/* Each built-in layer as C statements. */
#include "io/export/c_source.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

/* One layer being written, from the array x to the array y. */
typedef struct {
    bt_c_code *code;
    const baton_layer *layer;
    const bt_settings *settings;
    baton_shape in, out;
    const char *x, *y;
} writer;

/* ---- Calls and their arguments ---- */

static void add_numbers(bt_text *to, const int64_t *numbers, int64_t count, bool first) {
    for (int64_t i = 0; i < count; i++) bt_text_printf(to, "%s%" PRId64, first && !i ? "" : ", ", numbers[i]);
}
#define NUMBERS(...) (int64_t[]){__VA_ARGS__}, BT_COUNT(((int64_t[]){__VA_ARGS__}))

static void begin_call(const writer *w, bt_c_routine routine, const char *name, const char *x) {
    w->code->routines |= 1U << routine;
    bt_text_printf(&w->code->body, "    %s(%s, %s", name, x, w->y);
}

static void pass_numbers(const writer *w, const int64_t *numbers, int64_t count) {
    add_numbers(&w->code->body, numbers, count, false);
}
static void end_call(const writer *w) { bt_text_add(&w->code->body, ");\n"); }

/* Nine digits give back the same float. */
static void add_float(bt_text *to, float value) {
    bt_text_printf(to, value == truncf(value) && fabsf(value) < 1e9F ? "%.1ff" : "%.9gf", value);
}

/* Defines a constant with the tensor's values, and passes it. */
static void pass_tensor(const writer *w, const char *name, const baton_tensor *tensor) {
    bt_text *constants = &w->code->constants;
    if (!tensor) {
        bt_text_add(&w->code->body, ", NULL");
        return;
    }
    bt_text_printf(&w->code->body, ", %s_%" PRId64, name, w->code->serial);
    bt_text_printf(constants, "\nstatic const float %s_%" PRId64 "[%" PRId64 "] = { /* %s */", name, w->code->serial,
                   tensor->size, BT_SHAPE_TEXT(tensor->shape));
    for (int64_t i = 0; i < tensor->size; i++) {
        bt_text_add(constants, i % 6 ? " " : "\n    ");
        add_float(constants, bt_floats(tensor)[i]);
        bt_text_add(constants, ",");
    }
    bt_text_add(constants, "\n};\n");
}

static void pass_own(const writer *w, const char *name) { pass_tensor(w, name, bt_layer_own_tensor(w->layer, name)); }

static void end_with_parameters(const writer *w) {
    pass_own(w, "weight");
    pass_own(w, "bias");
    end_call(w);
}

static void pass_window(const writer *w, bt_window window) {
    bt_window_axis axes[2];
    bt_place_window(&window, w->in, &axes[0], &axes[1]);
    w->code->routines |= 1U << BT_C_WINDOW;
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "width" : "height";
        const bt_window_axis *a = &axes[i];
        bt_text_printf(&w->code->body, ", &%s_%" PRId64, name, w->code->serial);
        bt_text_printf(&w->code->constants, "%sstatic const axis %s_%" PRId64 " = {", i ? "" : "\n", name,
                       w->code->serial);
        add_numbers(&w->code->constants, NUMBERS(a->size, a->out, a->kernel, a->stride, a->padding, a->dilation), true);
        bt_text_add(&w->code->constants, "};\n");
    }
}

static int64_t product(const writer *w, int from, int to) { return bt_shape_product(&w->in, from, to); }

/* ---- The layers ---- */

static void write_linear(const writer *w) {
    begin_call(w, BT_C_LINEAR, "linear", w->x);
    pass_numbers(
        w, NUMBERS(product(w, 0, w->in.rank - 1), w->settings->linear.in_features, w->settings->linear.out_features));
    end_with_parameters(w);
}

static void write_conv(const writer *w) {
    begin_call(w, BT_C_CONV, "conv", w->x);
    pass_window(w, bt_window_of_conv(w->settings));
    pass_numbers(w, NUMBERS(w->in.dims[1], w->out.dims[1], w->settings->conv.groups));
    end_with_parameters(w);
}

static void write_pool(const writer *w) {
    begin_call(w, BT_C_POOL, "pool", w->x);
    pass_window(w, bt_window_of_pool(w->settings));
    pass_numbers(w, NUMBERS(w->in.dims[1], w->layer->kind == &bt_avgpool2d_kind));
    end_call(w);
}

static void write_adaptive_pool(const writer *w) {
    int last = w->in.rank - 1;
    begin_call(w, BT_C_ADAPTIVE_POOL, "adaptive_pool", w->x);
    pass_numbers(w, NUMBERS(w->in.dims[1], product(w, 2, last), w->in.dims[last], bt_shape_product(&w->out, 2, last),
                            w->out.dims[last]));
    end_call(w);
}

static void write_batchnorm(const writer *w) {
    baton_tensor *scale = baton_tensor_zeros(BATON_SHAPE(w->in.dims[1]));
    if (!scale) w->code->body.status = BATON_ERROR_MEMORY;
    for (int64_t c = 0; scale && c < scale->size; c++) {
        bt_floats(scale)[c] = (float)bt_batchnorm_scale(w->layer, c);
        if (!isfinite(bt_floats(scale)[c]) && !w->code->body.status) {
            baton_fail(BATON_ERROR_NUMERIC, "the scale of channel %" PRId64 " is past float's range", c);
            w->code->body.status = bt_fail_at_layer(w->layer);
        }
    }
    begin_call(w, BT_C_AFFINE, "affine", w->x);
    pass_numbers(w, NUMBERS(1, w->in.dims[1], product(w, 2, w->in.rank)));
    pass_own(w, "running_mean");
    pass_tensor(w, "scale", scale);
    pass_own(w, "bias");
    end_call(w);
    baton_tensor_free(scale);
}

/* Normalizes `runs` equal parts, then applies gamma and beta along the axes from `first` up to `end`. */
static void write_norm(const writer *w, int64_t runs, int first, int end) {
    begin_call(w, BT_C_NORMALIZE, "normalize", w->x);
    pass_numbers(w, NUMBERS(runs, product(w, 0, w->in.rank) / runs));
    bt_text_printf(&w->code->body, ", %.9g", w->settings->norm.eps);
    end_call(w);
    if (!w->settings->norm.affine) return;
    begin_call(w, BT_C_AFFINE, "affine", w->y);
    pass_numbers(w, NUMBERS(product(w, 0, first), product(w, first, end), product(w, end, w->in.rank)));
    pass_tensor(w, "mean", NULL);
    end_with_parameters(w);
}

static void write_groupnorm(const writer *w) { write_norm(w, w->settings->norm.groups, 1, 2); }

static void write_layernorm(const writer *w) {
    int first = w->in.rank - w->settings->norm.normalized.rank;
    write_norm(w, product(w, 0, first), first, w->in.rank);
}

static void write_softmax(const writer *w) {
    int axis = (int)bt_axis_from_start(w->settings->axes.first, w->in.rank);
    begin_call(w, BT_C_SOFTMAX, "softmax", w->x);
    pass_numbers(w, NUMBERS(product(w, 0, axis), w->in.dims[axis], product(w, axis + 1, w->in.rank),
                            w->layer->kind->is.log_softmax));
    end_call(w);
}

/* In `formula`, X stands for an element and P for the layer's parameter. */
static void write_formula(const writer *w, const char *formula) {
    bt_text *body = &w->code->body;
    bt_text_printf(body, "    for (long i = 0; i < %" PRId64 "; i++) %s[i] = ", product(w, 0, w->in.rank), w->y);
    for (; *formula; formula++)
        if (*formula == 'X') bt_text_printf(body, "%s[i]", w->x);
        else if (*formula == 'P') add_float(body, (float)w->settings->activation.parameter);
        else bt_text_append(body, formula, 1);
    bt_text_add(body, ";\n");
}

typedef struct {
    const bt_layer_kind *kind;
    void (*write)(const writer *w);
    bool in_place;
    const char *formula; /* instead of `write` */
} translation;

static const translation translations[] = {
    {&bt_linear_kind, write_linear},
    {&bt_conv1d_kind, write_conv},
    {&bt_conv2d_kind, write_conv},
    {&bt_maxpool1d_kind, write_pool},
    {&bt_maxpool2d_kind, write_pool},
    {&bt_avgpool2d_kind, write_pool},
    {&bt_adaptive_avgpool1d_kind, write_adaptive_pool},
    {&bt_adaptive_avgpool2d_kind, write_adaptive_pool},
    {&bt_batchnorm1d_kind, write_batchnorm, true},
    {&bt_batchnorm2d_kind, write_batchnorm, true},
    {&bt_layernorm_kind, write_layernorm, true},
    {&bt_groupnorm_kind, write_groupnorm, true},
    {&bt_softmax_kind, write_softmax, true},
    {&bt_log_softmax_kind, write_softmax, true},
    {&bt_relu_kind, NULL, true, "X < 0.0f ? 0.0f : X"},
    {&bt_leaky_relu_kind, NULL, true, "X > 0.0f ? X : P * X"},
    {&bt_elu_kind, NULL, true, "X > 0.0f ? X : P * expm1f(X)"},
    {&bt_gelu_kind, NULL, true, "0.5f * X * erfcf(-0.707106781f * X)"},
    {&bt_silu_kind, NULL, true, "X / (1.0f + expf(-X))"},
    {&bt_sigmoid_kind, NULL, true, "1.0f / (1.0f + expf(-X))"},
    {&bt_tanh_kind, NULL, true, "tanhf(X)"},
    {NULL},
};

static const translation *translation_of(const baton_layer *layer) {
    const translation *t = translations;
    while (t->kind && t->kind != layer->kind) t++;
    return t;
}

bool bt_c_works_in_place(const baton_layer *layer) { return translation_of(layer)->in_place; }

void bt_c_write_layer(bt_c_code *code, const bt_step *step, const char *x, const char *y) {
    writer w = {code, step->layer, &step->layer->settings, step->in, step->out, x, y};
    const translation *t = translation_of(step->layer);
    if (t->write) t->write(&w);
    else if (t->formula) write_formula(&w, t->formula);
    else code->body.status = baton_fail(BATON_ERROR_ARGUMENT, "%s has no form in C", step->layer->kind->name);
    code->serial++;
}
