/* A character model: learns from a list of words to guess each character from the few before it, and then makes up
 * words of its own.
 *
 *     cc names.c $(pkg-config --cflags --libs baton) -lm -o names
 *     ./names WORDS [STEPS]
 *
 * WORDS is a text file in UTF-8 with a word or a name on each line, such as /usr/share/dict/words. */
#include <baton/baton.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT = 5, WIDTH = 16, FEATURES = CONTEXT * WIDTH, HIDDEN = 256 };
enum { MOST_SYMBOLS = 8192, LONGEST_TEXT = 1 << 24, LONGEST_WORD = 40 };

/* Each character gets a number. Symbol 0 ends a word, and also pads the context before its start. */
static char alphabet[MOST_SYMBOLS][5] = {"\n"};
static int32_t symbols = 1;
static int32_t text[LONGEST_TEXT];
static int64_t text_length;

static int add_character(const char *bytes, int size) {
    char character[5];
    snprintf(character, sizeof character, "%.*s", size, bytes);
    int32_t symbol = 0;
    while (symbol < symbols && strcmp(alphabet[symbol], character) != 0) symbol++;
    if (symbol == MOST_SYMBOLS || text_length == LONGEST_TEXT)
        return baton_fail(BATON_ERROR_FORMAT, "the list is too long, or has too many different characters");
    if (symbol == symbols) memcpy(alphabet[symbols++], character, sizeof character);
    text[text_length++] = symbol;
    return 0;
}

/* In UTF-8, each byte of a character after its first has the form 10xxxxxx. */
static int add_word(const char *word) {
    while (*word) {
        int size = 1;
        while (size < 4 && (word[size] & 0xC0) == 0x80) size++;
        if (add_character(word, size)) return 1;
        word += size;
    }
    return add_character("\n", 1);
}

/* Example i is character i of the text, as a label, with the CONTEXT characters before it in its word as the input. */
static int read_example(int64_t i, float *input, int32_t *label, float *values, void *context) {
    (void)values;
    (void)context;
    memset(input, 0, CONTEXT * sizeof *input);
    for (int back = 1; back <= CONTEXT && back <= i && text[i - back] != 0; back++)
        input[CONTEXT - back] = (float)text[i - back];
    *label = text[i];
    return 0;
}

static baton_dataset *read_words(const char *path) {
    FILE *file = fopen(path, "r");
    int failed = file ? 0 : baton_fail(BATON_ERROR_IO, "cannot open %s", path);
    for (char line[1024]; !failed && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = 0;
        if (*line) failed = add_word(line);
    }
    if (file) fclose(file);
    if (!failed && !text_length) failed = baton_fail(BATON_ERROR_FORMAT, "%s has no words", path);
    if (failed) return NULL;
    baton_targets targets = {.classes.count = symbols};
    return baton_dataset_from_callback(text_length, BATON_SHAPE(CONTEXT), read_example, NULL, &targets);
}

static baton_layer *network(void) {
    baton_linear_options no_bias = {.no_bias = true};
    return BATON_SEQUENTIAL(baton_nn_embedding(symbols, WIDTH),          /* [N, CONTEXT] → [N, CONTEXT, WIDTH] */
                            baton_nn_flatten(),                          /* [N, FEATURES] */
                            baton_nn_linear(FEATURES, HIDDEN, &no_bias), /* [N, HIDDEN] */
                            baton_nn_batchnorm1d(HIDDEN, NULL),          /* keeps tanh away from its flat ends */
                            baton_nn_tanh(),                             /* [N, HIDDEN] */
                            baton_nn_linear(HIDDEN, symbols, NULL));     /* a score for each next character */
}

/* Draws the next symbol by the model's probabilities. −1 after a failure. */
static int32_t draw_symbol(const baton_layer *net, const float *context) {
    static float probabilities[MOST_SYMBOLS];
    baton_prediction likeliest;
    baton_tensor *outputs = NULL;
    int failed = baton_predict_floats(net, context, &likeliest, &outputs) || baton_tensor_read(outputs, probabilities);
    baton_tensor_free(outputs);
    if (failed) return -1;
    double left = (double)rand() / RAND_MAX;
    for (int32_t symbol = 0; symbol < symbols; symbol++) {
        left -= probabilities[symbol];
        if (left < 0) return symbol;
    }
    return likeliest.label;
}

static int make_up_word(const baton_layer *net) {
    float context[CONTEXT] = {0};
    for (int length = 0; length < LONGEST_WORD; length++) {
        int32_t symbol = draw_symbol(net, context);
        if (symbol < 0) return 1;
        if (symbol == 0) break;
        fputs(alphabet[symbol], stdout);
        memmove(context, context + 1, (CONTEXT - 1) * sizeof *context);
        context[CONTEXT - 1] = (float)symbol;
    }
    putchar('\n');
    return 0;
}

int main(int argc, char **argv) {
    int steps = argc > 2 ? atoi(argv[2]) : 10000;
    if (argc < 2 || argc > 3 || steps < 1) {
        fprintf(stderr, "usage: %s WORDS [STEPS]\n", argv[0]);
        return 2;
    }
    baton_dataset *all = read_words(argv[1]), *train = NULL, *test = NULL;
    baton_layer *net = network();
    baton_optimizer *adam = baton_adam(net, 0.01, NULL);
    baton_fit_options options = {
        .steps = steps, .batch_size = 128, .schedule = {.kind = BATON_SCHEDULE_ONE_CYCLE}, .progress = stderr};
    baton_score score;

    int failed = baton_dataset_split(all, 0.1, NULL, &train, &test) || baton_fit(net, adam, train, &options, NULL) ||
                 baton_evaluate(net, test, NULL, &score);
    if (!failed) printf("Test loss %.3f a character; a blind guess has %.3f. New words:\n", score.loss, log(symbols));
    for (int i = 0; !failed && i < 12; i++) failed = make_up_word(net);
    if (failed) fprintf(stderr, "%s\n", baton_error());

    baton_optimizer_free(adam);
    baton_layer_free(net);
    baton_dataset_free(test);
    baton_dataset_free(train);
    baton_dataset_free(all);
    return failed;
}
