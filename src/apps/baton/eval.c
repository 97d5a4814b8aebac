/* baton eval MODEL DATA */
#include "apps/baton/commands.h"

#include "apps/common/scores.h"

static int print_scores(const score_card *card, bool as_json) {
    if (as_json) return print_json(score_card_json(card));
    print_score_line("", card->net, card->score);
    return print_breakdown(card);
}

int run_eval(int argc, char **argv) {
    const char *model = NULL, *path = NULL;
    bool as_json = false;
    const flag flags[] = {{"MODEL", "a model file", .text = &model},
                          {"DATA", "pictures in a folder a class, a table, or IDX or CIFAR files", .text = &path},
                          {"--json", "print the scores as JSON", .on = &as_json},
                          skip_bad_flag(),
                          {0}};
    parse_flags(&(program){"baton eval", "Scores a model on the data's test split or, if it has none, on all of it.",
                           flags, data_flags},
                argc, argv);

    baton_layer *net = use_data_flags() ? NULL : baton_load(model);
    baton_dataset *data =
        open_for_model(net, path, (data_request){.split = BATON_SPLIT_TEST, .options = reading_options()});
    score_card card;
    int status = fill_score_card(&card, net, data);
    if (!status) status = print_scores(&card, as_json);
    if (!status) warn_of_weak_scores(&card, false, NULL);
    free_score_card(&card);
    baton_dataset_free(data);
    baton_layer_free(net);
    return exit_code(status);
}
