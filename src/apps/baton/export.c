/* baton export MODEL --out FILE */
#include "apps/baton/commands.h"

#include <string.h>
#include <strings.h>

int run_export(int argc, char **argv) {
    const char *model = NULL, *out = NULL;
    baton_shape example = {0};
    const flag flags[] = {
        {"MODEL", "a model file or a checkpoint", .text = &model},
        {"--out FILE", "NAME.onnx, or NAME.c, which gets NAME.h beside it", .text = &out, .required = true},
        {"--input SHAPE", "one example's, such as 3x32x32 (default: the one stored in the model)", .shape = &example},
        {0}};
    parse_flags(&(program){"baton export", "Writes a model as plain C or as ONNX.", flags}, argc, argv);
    const char *extension = strrchr(out, '.');
    bool to_c = extension && !strcmp(extension, ".c");
    if (!to_c && (!extension || strcasecmp(extension, ".onnx") != 0))
        usage_error("--out: expected a name that ends in .c or .onnx, got \"%s\"", out);

    baton_layer *net = baton_load(model);
    if (!net) return exit_code(1);
    baton_shape input = batch_of(example.rank ? example : baton_layer_info(net).input);
    int status;
    if (input.rank) status = to_c ? baton_export_c(net, input, out) : baton_export_onnx(net, input, out);
    else
        status = baton_fail(BATON_ERROR_ARGUMENT,
                            "%s stores no input shape; give one example's, such as --input 3x32x32", model);
    baton_layer_free(net);
    if (!status && to_c) printf("Wrote %s and %.*s.h\n", out, (int)(extension - out), out);
    else if (!status) printf("Wrote %s\n", out);
    return exit_code(status);
}
