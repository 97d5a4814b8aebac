/* Export to C: the order of the layers, the memory between them, and the two files. */
#include "io/export/c_source.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "io/file.h"

#include <baton/io.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Values lie in the caller's input or in a buffer of the workspace. Each level of Residual holds at most one. */
enum { INPUT = 0, MAX_BUFFERS = BATON_MAX_DEPTH + 4 };

typedef struct {
    int64_t size;
    int readers; /* that are still to come */
    char name[16];
} buffer;

typedef struct {
    baton_tape *trace;
    bt_c_code code;
    buffer buffers[MAX_BUFFERS];
} exporter;

/* ---- The body of the function ---- */

/* Counts one reading of `x`, and returns a buffer for the result, with one reader. */
static int take_buffer(exporter *e, int x, bool in_place, baton_shape shape) {
    int y = x;
    if (!in_place || x == INPUT || e->buffers[x].readers > 1)
        for (y = INPUT + 1; e->buffers[y].readers; y++) {
        }
    e->buffers[x].readers--;
    e->buffers[y].readers = 1;
    e->buffers[y].size = bt_max(e->buffers[y].size, bt_shape_size(shape));
    snprintf(e->buffers[y].name, sizeof e->buffers[y].name, "t%d", y);
    return y;
}

static void write_comment(exporter *e, const bt_step *step) {
    char path[BT_PATH_SIZE];
    bt_text_add(&e->code.body, "\n    /* ");
    bt_c_write_escaped(&e->code.body, bt_layer_path(step->layer, path));
    bt_text_printf(&e->code.body, "%s%s -> %s */\n", *path ? ": " : "", step->layer->kind->name,
                   BT_SHAPE_TEXT(step->out));
}

static int write_layer(exporter *e, const baton_layer *layer, int x);

/* The element of `term` that goes into element i of the sum. Its axes of size 1 are repeated. */
static void write_term(bt_text *to, const buffer *term, baton_shape shape, baton_shape sum) {
    bool same = bt_shape_equal(shape, sum);
    bt_text_printf(to, "%s[%s", term->name, same ? "i" : "0");
    for (int axis = 1; !same && axis < sum.rank; axis++)
        if (shape.dims[axis] > 1)
            bt_text_printf(to, " + i / %" PRId64 " %% %" PRId64 " * %" PRId64,
                           bt_shape_product(&sum, axis + 1, sum.rank), sum.dims[axis],
                           bt_shape_product(&shape, axis + 1, shape.rank));
    bt_text_add(to, "]");
}

static int write_residual(exporter *e, const bt_step *step, int x) {
    int terms[2];
    baton_shape shapes[2];
    e->buffers[x].readers++;
    for (int i = 0; i < 2; i++) {
        terms[i] = write_layer(e, step->layer->children[i], x);
        shapes[i] = bt_step_of(e->trace, step->layer->children[i]).out;
    }
    int sum = take_buffer(e, terms[0], bt_shape_equal(shapes[0], step->out), step->out);
    e->buffers[terms[1]].readers--;
    write_comment(e, step);
    bt_text_printf(&e->code.body, "    for (long i = 0; i < %" PRId64 "; i++) %s[i] = ", bt_shape_size(step->out),
                   e->buffers[sum].name);
    for (int i = 0; i < 2; i++) {
        write_term(&e->code.body, &e->buffers[terms[i]], shapes[i], step->out);
        bt_text_add(&e->code.body, i ? ";\n" : " + ");
    }
    return sum;
}

/* Returns the buffer that holds the layer's output. */
static int write_layer(exporter *e, const baton_layer *layer, int x) {
    if (layer->kind->is.sequence) {
        for (int64_t i = 0; i < layer->child_count; i++) x = write_layer(e, layer->children[i], x);
        return x;
    }
    if (layer->kind->is.identity || layer->kind->is.reshape) return x;
    bt_step step = bt_step_of(e->trace, layer);
    if (layer->kind->is.residual) return write_residual(e, &step, x);
    int y = take_buffer(e, x, bt_c_works_in_place(layer), step.out);
    write_comment(e, &step);
    bt_c_write_layer(&e->code, &step, e->buffers[x].name, e->buffers[y].name);
    return y;
}

/* ---- The files ---- */

/* Returns the size of the workspace. */
static int64_t write_predict(bt_c_files *f, exporter *e, int result) {
    bt_text *to = &f->source;
    bt_text_printf(to, "\nvoid %s_predict_with(const float *input, float *output, float *workspace) {\n", f->prefix);
    int64_t offset = 0;
    for (const buffer *b = &e->buffers[INPUT + 1]; b->size; offset += b++->size)
        bt_text_printf(to, "    float *%s = workspace + %" PRId64 ";\n", b->name, offset);
    if (!offset) bt_text_add(to, "    (void)workspace;\n");
    bt_text_join(to, &e->code.body);
    bt_text_printf(to, "\n    for (long i = 0; i < %s_OUTPUT_SIZE; i++) output[i] = %s[i];\n}\n", f->macro_prefix,
                   e->buffers[result].name);
    bt_text_printf(to,
                   "\nvoid %s_predict(const float *input, float *output) {\n"
                   "    static float workspace[%s_WORKSPACE_SIZE];\n"
                   "    %s_predict_with(input, output, workspace);\n}\n",
                   f->prefix, f->macro_prefix, f->prefix);
    return bt_max(offset, 1);
}

static void begin_header(bt_c_files *f, const bt_step *net, int64_t workspace) {
    const char *macro = f->macro_prefix;
    bt_text *to = &f->header;
    bt_text_printf(to, "#ifndef %s_EXPORTED_H\n#define %s_EXPORTED_H\n\n", macro, macro);
    bt_text_add(to, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n/* Counts of floats. */\n");
    bt_text_printf(to, "#define %s_INPUT_SIZE %" PRId64 " /* %s */\n", macro, bt_shape_size(net->in),
                   BT_SHAPE_TEXT(net->in));
    bt_text_printf(to, "#define %s_OUTPUT_SIZE %" PRId64 " /* %s */\n", macro, bt_shape_size(net->out),
                   BT_SHAPE_TEXT(net->out));
    bt_text_printf(to, "#define %s_WORKSPACE_SIZE %" PRId64 "\n\n", macro, workspace);
    bt_text_printf(to,
                   "/* Runs the network on one example in row-major order. It has a static workspace, so calls must "
                   "not overlap. */\n"
                   "void %s_predict(const float *input, float *output);\n\n"
                   "/* The same in your own workspace, for several threads or to share the memory. */\n"
                   "void %s_predict_with(const float *input, float *output, float *workspace);\n",
                   f->prefix, f->prefix);
}

static void write_files(bt_c_files *f, const char *header_name, const baton_layer *net, baton_tape *trace) {
    static const char title[] = "/* A neural network, exported by Baton " BATON_VERSION ". C99; link with -lm. */\n";
    exporter e = {trace, .buffers[INPUT] = {.readers = 1, .name = "input"}};
    int result = write_layer(&e, net, INPUT);
    bt_text_printf(&f->source, "%s#include \"%s\"\n\n#include <math.h>\n#include <stddef.h>\n", title, header_name);
    for (int routine = 0; routine < BT_C_ROUTINE_COUNT; routine++)
        if (e.code.routines >> routine & 1) bt_text_printf(&f->source, "\n%s", bt_c_routines[routine]);
    bt_text_join(&f->source, &e.code.constants);

    bt_step whole = bt_step_of(trace, net);
    baton_model_info info = baton_layer_info(net);
    bt_text_add(&f->header, title);
    begin_header(f, &whole, write_predict(f, &e, result));
    bt_c_write_notes(f, &info, bt_shape_size(whole.in), bt_shape_size(whole.out));
    bt_text_add(&f->header, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
}

static const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/* "my-net.c" gives my_net and MY_NET; "2d.c" gives model_2d. */
static int choose_prefixes(bt_c_files *f, const char *name) {
    size_t length = strlen(name);
    if (length < 3 || length > 200 || strcmp(name + length - 2, ".c") != 0 || strpbrk(name, "\"\\?\n\r"))
        return baton_fail(BATON_ERROR_ARGUMENT,
                          "expected a name like digits.c, of up to 200 bytes that #include can take");
    snprintf(f->prefix, sizeof f->prefix, "%s%.*s", is_letter(*name) ? "" : "model_", (int)length - 2, name);
    for (int i = 0; f->prefix[i]; i++) {
        char *c = &f->prefix[i];
        if (!is_letter(*c) && !(*c >= '0' && *c <= '9')) *c = '_';
        f->macro_prefix[i] = (char)(*c >= 'a' ? *c - 'a' + 'A' : *c);
    }
    return 0;
}

/* The network is checked as it is, so that messages are about the layers that the caller knows. */
static int compose(bt_c_files *f, const char *header_name, const baton_layer *net, baton_shape input) {
    baton_tape *trace = bt_export_trace(net, input);
    baton_layer *folded = trace ? bt_fold(net, input.rank) : NULL;
    baton_tape_free(trace);
    trace = folded ? bt_export_trace(folded, input) : NULL;
    if (trace) write_files(f, header_name, folded, trace);
    int status = !trace || f->source.status || f->header.status ? (int)baton_error_code() : 0;
    baton_tape_free(trace);
    baton_layer_free(folded);
    return status;
}

int baton_export_c(const baton_layer *net, baton_shape input, const char *path) {
    if (!net || !path) return BT_GOT_NULL();
    bt_c_files files = {0};
    char *header_path = NULL;
    int status;
    if (choose_prefixes(&files, file_name(path)) || !(header_path = bt_format("%.*sh", (int)strlen(path) - 1, path)) ||
        compose(&files, file_name(header_path), net, input))
        status = bt_error_prefix("%s", path);
    else
        status = bt_write_pair(path, (bt_piece){files.source.bytes, files.source.size}, header_path,
                               (bt_piece){files.header.bytes, files.header.size});
    bt_text_free(&files.source);
    bt_text_free(&files.header);
    free(header_path);
    return status;
}
