/* A network's names and scaling in an exported C file. */
#include "io/export/c_source.h"

#include <inttypes.h>

void bt_c_write_escaped(bt_text *to, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at == '"' || *at == '\\' || *at == '?') bt_text_printf(to, "\\%c", *at); /* ?? starts a trigraph */
        else if (*at < ' ' || *at > '~' || *at == '*') bt_text_printf(to, "\\%03o", *at);
        else bt_text_append(to, at, 1);
}

static void write_names(bt_c_files *f, const char *what, const char *macro, baton_names list) {
    if (!list.count) return;
    bt_text_printf(&f->header, "\n#define %s_%s_COUNT %" PRId64 "\n", f->macro_prefix, macro, list.count);
    bt_text_printf(&f->header, "extern const char *const %s_%s_names[%" PRId64 "]; /* UTF-8 */\n", f->prefix, what,
                   list.count);
    bt_text_printf(&f->source, "\nconst char *const %s_%s_names[%" PRId64 "] = {\n", f->prefix, what, list.count);
    for (int64_t i = 0; i < list.count; i++) {
        bt_text_add(&f->source, "    \"");
        bt_c_write_escaped(&f->source, list.names[i]);
        bt_text_add(&f->source, "\",\n");
    }
    bt_text_add(&f->source, "};\n");
}

static void write_reals(bt_c_files *f, const char *side, const char *what, const double *values, int64_t count) {
    bt_text_printf(&f->header, "extern const double %s_%s_%s[%" PRId64 "];\n", f->prefix, side, what, count);
    bt_text_printf(&f->source, "\nconst double %s_%s_%s[%" PRId64 "] = {", f->prefix, side, what, count);
    for (int64_t i = 0; i < count; i++) bt_text_printf(&f->source, "%s%.17g,", i % 4 ? " " : "\n    ", values[i]);
    bt_text_add(&f->source, "\n};\n");
}

/* Defines the two arrays and a function, up to its formula, that sees `mean` and `deviation`. */
static void begin_scaling(bt_c_files *f, const char *side, const char *function, baton_scaling scaling, int64_t size) {
    if (size % scaling.count)
        f->source.status = baton_fail(
            BATON_ERROR_SHAPE, "the stored %s scaling has %" PRId64 " entries, which do not fit %" PRId64 " values",
            side, scaling.count, size);
    write_reals(f, side, "mean", scaling.mean, scaling.count);
    write_reals(f, side, "deviation", scaling.deviation, scaling.count);
    bt_text_printf(&f->header, "void %s_%s(const float *from, float *to);\n", f->prefix, function);
    bt_text_printf(&f->source,
                   "\nvoid %s_%s(const float *from, float *to) {\n"
                   "    for (long i = 0; i < %" PRId64 "; i++) {\n"
                   "        long entry = i / %" PRId64 ";\n"
                   "        double mean = %s_%s_mean[entry], deviation = %s_%s_deviation[entry];\n",
                   f->prefix, function, size, size / scaling.count, f->prefix, side, f->prefix, side);
}

static void write_input_scaling(bt_c_files *f, const baton_model_info *info, int64_t size) {
    static const double zero = 0, one = 1;
    const char *division = info->pixels ? " / 255" : "";
    bt_text_printf(
        &f->header,
        "\n/* From a raw example to the network's input: (raw%s - mean) / deviation, by channel or column. */\n",
        division);
    begin_scaling(f, "input", "scale_input",
                  info->input_scaling.count ? info->input_scaling : (baton_scaling){1, &zero, &one}, size);
    bt_text_printf(&f->source, "        to[i] = (float)(((double)from[i]%s - mean) / deviation);\n    }\n}\n",
                   division);
}

static void write_target_scaling(bt_c_files *f, baton_scaling scaling, int64_t size) {
    bt_text_add(&f->header,
                "\n/* From the network's output to the targets' own units: output * deviation + mean. */\n");
    begin_scaling(f, "target", "unscale_output", scaling, size);
    bt_text_add(&f->source, "        to[i] = (float)((double)from[i] * deviation + mean);\n    }\n}\n");
}

void bt_c_write_notes(bt_c_files *files, const baton_model_info *info, int64_t input_size, int64_t output_size) {
    if (info->pixels || info->input_scaling.count) write_input_scaling(files, info, input_size);
    if (info->target_scaling.count) write_target_scaling(files, info->target_scaling, output_size);
    write_names(files, "column", "COLUMN", info->columns);
    write_names(files, "class", "CLASS", info->classes);
    write_names(files, "target", "TARGET", info->targets);
}
