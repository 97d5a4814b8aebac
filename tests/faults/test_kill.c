/* A run is killed at random moments. Its checkpoint always loads, and goes on to the bits of a run that never stopped.
 */
#include "disk.h"
#include "scene.h"
#include "support/tensors.h"
#include "support/workspace.h"

#include <sys/wait.h>
#include <unistd.h>

enum { KILLS = 50, STEPS = 24, RECORD_EVERY = 3 };

static int train(const char *checkpoint) {
    clear_scene();
    baton_fit_options options = {.steps = STEPS,
                                 .batch_size = 4,
                                 .flip = true,
                                 .schedule.kind = BATON_SCHEDULE_COSINE,
                                 .record_every = RECORD_EVERY,
                                 .model_path = "model",
                                 .checkpoint_path = checkpoint,
                                 .resume = !access(checkpoint, F_OK)};
    baton_seed(options.resume ? 2 : 1);
    set_training_scene();
    return baton_fit(scene.net, scene.optimizer, scene.data, &options, &scene.history);
}

static int64_t moments, fatal_moment = -1;

/* Only file calls change what a kill leaves, so the moments before them stand for all. Writes are short, to have some
 * in the middle of one. */
static int before_file_call(const char *call) {
    (void)call;
    return moments++ == fatal_moment ? raise(SIGKILL) : 0;
}

static void kill_at(int64_t moment) {
    pid_t child = fork();
    if (!child) {
        moments = 0, fatal_moment = moment;
        _exit(train("checkpoint") ? 1 : raise(SIGKILL));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void a_killed_run_resumes_to_the_same_bits(void **state) {
    (void)state;
    assert_ok(baton_set_threads(1));
    disk_error = before_file_call, disk_most_bytes = 500;
    assert_ok(train("unbroken"));
    scene.files[0] = "model";
    uint64_t want = scene_digest();
    int64_t all_moments = moments, inside_a_save = 0;

    /* Some runs are killed again on their way, so that what the kills leave behind could pile up. */
    for (int kill = 0; kill < KILLS; kill++) {
        baton_seed((uint64_t)kill);
        kill_at(random_between(0, kill % 3 ? all_moments / 3 : all_moments - 1));
        if (!access("checkpoint", F_OK)) baton_layer_free(MADE(baton_load("checkpoint")));
        baton_layer_free(MADE(baton_load("model")));
        inside_a_save += temporary_files(".") > 0;
        assert_true(temporary_files(".") <= 2); /* one for each file */
        if (kill % 3 == 1 && kill + 1 < KILLS) continue;
        assert_ok(train("checkpoint"));
        scene.files[0] = "model";
        assert_int_equal(scene_digest(), want);
        assert_int_equal(temporary_files(".") || unlink("checkpoint"), 0);
    }
    assert_true(inside_a_save > KILLS / 4);
    print_message("%d of %d kills were inside a save\n", (int)inside_a_save, KILLS);
    clear_scene();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_killed_run_resumes_to_the_same_bits)};
    return cmocka_run_group_tests(tests, enter_workspace, leave_workspace);
}
