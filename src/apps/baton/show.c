/* baton show MODEL */
#include "apps/baton/commands.h"

#include "apps/common/networks.h"
#include "base/numbers.h"
#include "report/escape.h"

#include <inttypes.h>

enum { MOST_LISTED = 100, LARGEST_TRACED_INPUT = 1 << 20 };

static void end_list(bt_text *out, int64_t count) {
    if (count > MOST_LISTED) bt_text_printf(out, " and %" PRId64 " more", count - MOST_LISTED);
    if (count) bt_text_add(out, "\n");
}

static void add_names(bt_text *out, const char *what, baton_names list) {
    for (int64_t i = 0; i < bt_min(list.count, MOST_LISTED); i++) {
        bt_text_add(out, i ? ", " : what);
        bt_add_plain(out, list.names[i]);
    }
    end_list(out, list.count);
}

static void add_scaling(bt_text *out, const char *what, baton_scaling scaling) {
    for (int64_t i = 0; i < bt_min(scaling.count, MOST_LISTED); i++)
        bt_text_printf(out, "%s%.4g ± %.4g", i ? ", " : what, scaling.mean[i], scaling.deviation[i]);
    end_list(out, scaling.count);
}

static int print_notes(const baton_model_info *notes) {
    bt_text out = {0};
    for (int axis = 0; axis < notes->input.rank; axis++)
        bt_text_printf(&out, "%s%" PRId64, axis ? " × " : "\nInput: ", notes->input.dims[axis]);
    if (notes->input.rank) bt_text_add(&out, notes->pixels ? ", as pixels divided by 255\n" : "\n");
    add_names(&out, "Columns: ", notes->columns);
    add_scaling(&out, "Input scaling (mean ± deviation): ", notes->input_scaling);
    add_names(&out, "Classes: ", notes->classes);
    add_names(&out, "Predicts: ", notes->targets);
    add_scaling(&out, "Target scaling (mean ± deviation): ", notes->target_scaling);
    if (notes->batch_size) bt_text_printf(&out, "Trained in batches of %" PRId64 "\n", notes->batch_size);
    return print_text(&out);
}

int run_show(int argc, char **argv) {
    const char *model = NULL;
    const flag flags[] = {{"MODEL", "a model file or a checkpoint", .text = &model}, {0}};
    parse_flags(&(program){"baton show", "Lists a model's layers, and what it takes and gives.", flags}, argc, argv);

    baton_layer *net = baton_load(model);
    if (!net) return exit_code(1);
    baton_model_info notes = baton_layer_info(net);
    /* Finding the shapes takes a pass through the network, on an input whose size is only the file's claim. */
    bool traced = value_count(notes.input) <= LARGEST_TRACED_INPUT;
    int status = baton_summary(net, traced ? batch_of(notes.input) : (baton_shape){0}, stdout);
    if (!status) status = print_notes(&notes);
    baton_layer_free(net);
    return exit_code(status);
}
