#include "checker/checker.h"

void run_forward(forward_pass *f) {
    bt_paper_value values[LARGEST_BATCH];
    for (int i = 0; i < f->m; i++) values[i] = (bt_paper_value){.x = f->x[i]};
    bt_paper_set set = {.values = values, .m = f->m, .options = {.eps = f->eps}};
    bt_paper_forward(&set);
    f->mean = set.mean;
    f->variance = set.variance;
    f->s = set.deviation;
    for (int i = 0; i < f->m; i++) f->xhat[i] = values[i].xhat;
}
