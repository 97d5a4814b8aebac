#include "apps/common/flags.h"

#include "report/escape.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64, NAME_SIZE = 64 };

/* A program's tables as one, and which rows the command line has given. */
typedef struct {
    const flag *rows[MAX_FLAGS];
    bool given[MAX_FLAGS];
    int count;
} flag_table;

static const char *program_name = "baton";

BT_PRINTF(2, 0) static void print_plain_list(FILE *stream, const char *format, va_list arguments) {
    bt_text raw = {0}, plain = {0};
    bt_text_vprintf(&raw, format, arguments);
    for (char *line = raw.bytes; line;) {
        char *end = strchr(line, '\n');
        if (end) *end = 0;
        bt_add_plain(&plain, line);
        if (end) bt_text_add(&plain, "\n");
        line = end ? end + 1 : NULL;
    }
    if (raw.status || plain.status) fputs("out of memory\n", stream);
    else if (plain.bytes) fputs(plain.bytes, stream);
    bt_text_free(&raw);
    bt_text_free(&plain);
}

void print_plain(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_plain_list(stream, format, arguments);
    va_end(arguments);
}

void usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_name);
    print_plain_list(stderr, format, arguments);
    fprintf(stderr, "\nSee `%s --help`.\n", program_name);
    va_end(arguments);
    exit(EXIT_USAGE);
}

int exit_code(int status) {
    if (!status && (fflush(stdout) || ferror(stdout)))
        status = baton_fail(BATON_ERROR_IO, "cannot write to standard output: %s", strerror(errno));
    if (status) print_plain(stderr, "%s: %s\n", program_name, baton_error());
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool is_operand(const flag *row) { return row->usage[0] != '-'; }
static int name_length(const flag *row) { return (int)strcspn(row->usage, " "); }

static void add_rows(flag_table *table, const flag *rows) {
    for (; rows && rows->usage && table->count < MAX_FLAGS; rows++) table->rows[table->count++] = rows;
}

static void print_help(const program *self, const flag_table *table) {
    int width = (int)strlen("--version");
    printf("Usage: %s", self->name);
    for (int i = 0; i < table->count; i++) {
        const flag *row = table->rows[i];
        if (is_operand(row) || row->required) printf(" %s", row->usage);
        if ((int)strlen(row->usage) > width) width = (int)strlen(row->usage);
    }
    printf(" [flags]\n\n%s\n\n", self->summary);
    for (int i = 0; i < table->count; i++) {
        printf("  %-*s  %s", width, table->rows[i]->usage, table->rows[i]->help);
        print_flag_default(table->rows[i]);
        putchar('\n');
    }
    printf("  %-*s  print this text\n  %-*s  print the version\n", width, "--help", width, "--version");
}

/* Before any value is read, so that --help shows the defaults and works on a faulty line too. */
static void answer_questions(const program *self, const flag_table *table, int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) print_help(self, table);
        else if (!strcmp(argv[i], "--version")) printf("%s %s\n", self->name, baton_version());
        else continue;
        exit(exit_code(0));
    }
}

static int find_flag(const flag_table *table, const char *word, int length) {
    char known[MAX_FLAGS * NAME_SIZE] = "";
    size_t used = 0;
    for (int i = 0; i < table->count; i++) {
        const flag *row = table->rows[i];
        if (is_operand(row)) continue;
        if (name_length(row) == length && !strncmp(row->usage, word, (size_t)length)) return i;
        if (used < sizeof known)
            used += (size_t)snprintf(known + used, sizeof known - used, "%.*s, ", name_length(row), row->usage);
    }
    usage_error("unknown flag %.*s; the known ones are %s--help, --version", length, word, known);
}

/* Returns whether it used `next`, the word after this one. */
static bool take_flag(flag_table *table, const char *word, const char *next) {
    int length = (int)strcspn(word, "="), index = find_flag(table, word, length);
    const flag *row = table->rows[index];
    const char *value = word[length] ? word + length + 1 : NULL;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", length, word);
    table->given[index] = true;
    if (row->on) {
        if (value) usage_error("%s takes no value", name);
        *row->on = true;
        return false;
    }
    if (!value && (!next || !strncmp(next, "--", 2))) usage_error("%s needs a value: %s", name, row->usage);
    set_flag(row, name, value ? value : next);
    return !value;
}

static void take_operands(const flag_table *table, word_list operands) {
    for (int i = 0; i < table->count; i++) {
        const flag *row = table->rows[i];
        if (is_operand(row) ? !operands.count : row->required && !table->given[i])
            usage_error("%s is missing: %s", row->usage, row->help);
        if (!is_operand(row)) continue;
        int taken = row->words ? operands.count : 1;
        if (row->words) *row->words = operands;
        else set_flag(row, row->usage, operands.items[0]);
        operands = (word_list){operands.items + taken, operands.count - taken};
    }
    if (operands.count) usage_error("unexpected argument \"%s\"", operands.items[0]);
}

void parse_flags(const program *self, int argc, char **argv) {
    program_name = self->name;
    flag_table table = {0};
    add_rows(&table, self->flags);
    add_rows(&table, self->more_flags);
    answer_questions(self, &table, argc, argv);

    word_list operands = {argv + 1, 0};
    bool flags_ended = false;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        if (flags_ended || word[0] != '-' || !word[1]) { /* gather the operands at the front */
            char **place = operands.items + operands.count++;
            memmove(place + 1, place, (size_t)(argv + i - place) * sizeof *place);
            *place = word;
        } else if (!strcmp(word, "--")) {
            flags_ended = true;
        } else {
            i += take_flag(&table, word, i + 1 < argc ? argv[i + 1] : NULL);
        }
    }
    take_operands(&table, operands);
}
