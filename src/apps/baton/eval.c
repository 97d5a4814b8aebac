/* baton eval MODEL DATA */
#include "apps/baton/commands.h"

#include "apps/common/training.h"

static int print_score(const baton_layer *net, baton_score score, bool as_json) {
    if (!as_json) {
        print_score_line(net, score);
        return 0;
    }
    return print_json(
        json_pack("{s:o, s:o, s:I, s:o*}", "accuracy", bt_json_number(score.accuracy), "loss",
                  bt_json_number(score.loss), "examples", (json_int_t)score.examples, "rmse",
                  baton_layer_info(net).regression ? bt_json_number(root_mean_square_error(net, score)) : NULL));
}

int run_eval(int argc, char **argv) {
    const char *model = NULL, *path = NULL;
    bool as_json = false;
    const flag flags[] = {{"MODEL", "a model file", .text = &model},
                          {"DATA", "pictures in a folder a class, a table, or IDX or CIFAR files", .text = &path},
                          {"--json", "print accuracy, loss and examples as JSON", .on = &as_json},
                          {0}};
    parse_flags(&(program){"baton eval", "Scores a model on the data's test split or, if it has none, on all of it.",
                           flags, data_flags},
                argc, argv);

    baton_layer *net = use_data_flags() ? NULL : baton_load(model);
    baton_dataset *data = open_for_model(net, path, BATON_SPLIT_TEST, false);
    baton_score score;
    int status = baton_evaluate(net, data, NULL, &score);
    if (!status) status = print_score(net, score, as_json);
    baton_dataset_free(data);
    baton_layer_free(net);
    return exit_code(status);
}
