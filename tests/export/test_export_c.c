/* Exported C is compiled with warnings as errors, loaded, and compared with the library. */
#include "support/workspace.h"
#include "support/zoo.h"

#include <dlfcn.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; // NOLINT(readability-redundant-declaration): only some systems declare it

typedef void function(const float *from, float *to);

static void *compile_and_open(const char *source) {
    static int serial;
    char library[32];
    snprintf(library, sizeof library, "./%d.so", serial++);
    const char *command[] = {C_COMPILER,
                             "-std=c99",
                             "-Wall",
                             "-Wextra",
                             "-pedantic",
                             "-Wshadow",
                             "-Wconversion",
                             "-Wdouble-promotion",
                             "-Wmissing-prototypes",
                             "-Werror",
                             "-shared",
                             "-fPIC",
                             source,
                             "-o",
                             library,
                             "-lm",
                             NULL};
    pid_t compiler;
    int status;
    assert_int_equal(posix_spawnp(&compiler, command[0], NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(waitpid(compiler, &status, 0), compiler);
    assert_int_equal(status, 0);
    return MADE(dlopen(library, RTLD_NOW));
}

static function *function_in(void *library, const char *name) {
    void *address = MADE(dlsym(library, name));
    function *found;
    memcpy((void *)&found, (const void *)&address, sizeof found);
    return found;
}

static void assert_predicts_alike(function *predict, const baton_layer *net, baton_shape input) {
    baton_tensor *x = baton_tensor_normal(input, 0, 1), *want = zoo_evaluate(net, x);
    int64_t batch = input.dims[0], in = baton_tensor_size(x) / batch, out = baton_tensor_size(want) / batch;
    float *inputs = values_of(x), *outputs = MADE(calloc((size_t)(batch * out), sizeof *outputs));
    for (int64_t i = 0; i < batch; i++) predict(inputs + i * in, outputs + i * out);
    baton_tensor *got = baton_tensor_new(baton_tensor_shape(want), outputs);
    assert_tensors_match(got, want, 2e-5);
    free(inputs);
    free(outputs);
    baton_tensor_free(x);
    baton_tensor_free(want);
    baton_tensor_free(got);
}

static void every_layer_type_predicts_as_the_library_does(void **state) {
    (void)state;
    for (int i = 0; i < ZOO_COUNT; i++) {
        baton_shape input;
        baton_layer *net = zoo_network(i, &input);
        baton_shape any_batch = input;
        any_batch.dims[0] = i - 1;
        assert_ok(baton_export_c(net, any_batch, "digits.c"));
        void *library = compile_and_open("digits.c");
        assert_predicts_alike(function_in(library, "digits_predict"), net, input);
        dlclose(library);
        baton_layer_free(net);
    }
}

static void names_and_scaling_come_along_as_text(void **state) {
    (void)state;
    const char *const names[] = {"a,\"b\"\\", "*/ ?\?/\n1", "größe"};
    baton_layer *net =
        BATON_SEQUENTIAL(baton_nn_flatten(), baton_named("*/ /* ?\?/\n#error", baton_nn_linear(4, 3, NULL)));
    baton_model_info info = {.pixels = true,
                             .input_scaling = {2, (double[]){0.5, 0}, (double[]){0.25, 2}},
                             .classes = {3, names},
                             .columns = {1, names},
                             .targets = {1, names},
                             .target_scaling = {1, (double[]){100}, (double[]){10}}};
    assert_ok(baton_layer_set_info(net, &info) || baton_export_c(net, BATON_SHAPE(1, 2, 2), "2 my-net.c"));
    void *library = compile_and_open("2 my-net.c");
    const char *const *classes = MADE(dlsym(library, "model_2_my_net_class_names"));
    for (int i = 0; i < 3; i++) assert_string_equal(classes[i], names[i]);
    float values[4];
    function_in(library, "model_2_my_net_scale_input")((float[]){0, 255, 51, 255}, values);
    assert_memory_equal(values, ((float[]){-2, 2, 0.1F, 0.5F}), sizeof values);
    function_in(library, "model_2_my_net_unscale_output")((float[]){0, 1, -2}, values);
    assert_memory_equal(values, ((float[]){100, 110, 80}), 3 * sizeof(float));
    dlclose(library);
    baton_layer_free(net);
}

/* Frees `net`. */
static void assert_not_exported(baton_layer *net, baton_shape input, const char *cause) {
    assert_refused(baton_export_c(net, input, "no.c"), "no.c: ", cause);
    assert_refused(baton_export_onnx(net, input, "no.onnx"), "no.onnx: ", cause);
    assert_true(access("no.c", F_OK) && access("no.h", F_OK) && access("no.onnx", F_OK));
    baton_layer_free(net);
}

static void what_cannot_be_exported_is_refused_by_name(void **state) {
    (void)state;
    assert_not_exported(BATON_SEQUENTIAL(baton_nn_relu(), zoo_custom_layer()), BATON_SHAPE(1, 2), "layer 1 (Gain)");
    assert_not_exported(BATON_SEQUENTIAL(baton_nn_softmax(0)), BATON_SHAPE(4, 2), "layer 0 (Softmax): cannot");
    assert_not_exported(BATON_SEQUENTIAL(baton_nn_linear(3, 2, NULL)), BATON_SHAPE(1, 2), "layer 0 (Linear)");
    assert_not_exported(baton_nn_relu(), BATON_SHAPE(5), "shape of a batch");
    baton_layer *net = baton_nn_linear(1, 1, NULL);
    assert_refused(baton_export_c(net, BATON_SHAPE(1, 1), "no.h"), "like digits.c");
    assert_ok(baton_tensor_write(baton_layer_tensor(net, "bias"), (float[]){INFINITY}));
    assert_not_exported(net, BATON_SHAPE(1, 1), "\"bias\": expected finite");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layer_type_predicts_as_the_library_does),
        cmocka_unit_test(names_and_scaling_come_along_as_text),
        cmocka_unit_test(what_cannot_be_exported_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, enter_workspace, leave_workspace);
}
