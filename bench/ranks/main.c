/* baton-bench-ranks, under mpirun: a training step of resnet20 at batch 128 on one thread a rank, three ways in turn.
 * Taking turns step by step keeps a change in the machine's speed out of the ratios. */
#include "apps/common/networks.h"

#include <baton/baton.h>
#include <baton/mpi.h>
#include <stdlib.h>

enum { BATCH = 128, ROUNDS = 31 };
enum { ALONE, TEAM, APART, WAYS };
static const char *const names[WAYS] = {"one rank, whole batch", "all ranks, as a team", "all ranks, no messages"};

static int step(baton_team *team, baton_tape *tape, baton_layer *net, baton_optimizer *sgd, baton_tensor *x) {
    static const int32_t labels[BATCH];
    baton_tensor *y = baton_labels_new(baton_tensor_shape(x).dims[0], labels);
    int failed = baton_tape_set_team(tape, team) || baton_tape_begin(tape, BATON_TRAIN);
    baton_tensor *scores = baton_forward(tape, net, x);
    baton_tensor *loss =
        team ? baton_team_loss(team, tape, scores, y, NULL, NULL) : baton_cross_entropy(tape, scores, y, NULL);
    failed = failed || baton_backward(tape, loss) || (team && baton_team_sum_grads(team, net)) || baton_step(sgd);
    baton_tensor_free(y);
    return failed;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    baton_team *team = baton_mpi_team(MPI_COMM_WORLD);
    if (!team) {
        fprintf(stderr, "%s\n", baton_error());
        return 1;
    }
    int64_t rank = baton_team_rank(team), share = BATCH / baton_team_ranks(team);
    baton_layer *net = resnet20(NORM_BATCH, BATON_SHAPE(3, 32, 32), 10);
    baton_optimizer *sgd = baton_sgd(net, 1e-4, &(baton_sgd_options){.momentum = 0.9});
    baton_tape *tape = baton_tape_new();
    baton_tensor *whole = baton_tensor_normal(BATON_SHAPE(BATCH, 3, 32, 32), 0, 1);
    baton_tensor *part = baton_tensor_normal(BATON_SHAPE(share, 3, 32, 32), 0, 1);

    double seconds[WAYS][ROUNDS];
    int failed = baton_team_agree(team, baton_set_threads(1));
    for (int turn = 0; !failed && turn < ROUNDS * WAYS; turn++) {
        int way = turn % WAYS;
        double start = MPI_Wtime();
        if (way != ALONE || rank == 0)
            failed = step(way == TEAM ? team : NULL, tape, net, sgd, way == ALONE ? whole : part);
        failed = baton_team_agree(team, failed); /* waits for the slowest */
        seconds[way][turn / WAYS] = MPI_Wtime() - start;
    }

    if (failed && rank == 0) fprintf(stderr, "%s\n", baton_error());
    for (int way = 0; !failed && rank == 0 && way < WAYS; way++) {
        qsort(seconds[way], ROUNDS, sizeof(double), compare);
        double median = seconds[way][ROUNDS / 2], fastest = seconds[way][0];
        printf("%-23s median %6.1f ms %5.2fx   fastest %6.1f ms %5.2fx\n", names[way], 1e3 * median,
               seconds[ALONE][ROUNDS / 2] / median, 1e3 * fastest, seconds[ALONE][0] / fastest);
    }
    baton_tensor_free(part);
    baton_tensor_free(whole);
    baton_tape_free(tape);
    baton_optimizer_free(sgd);
    baton_layer_free(net);
    baton_team_free(team);
    return failed;
}
