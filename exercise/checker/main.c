#include "checker/checker.h"

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: baton-exercise DATA_FOLDER\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); /* so that the lines before a crash in the student's code are seen */
    bool right = check_answers(stdout);
    if (compare_training(stdout, argv[1])) {
        fprintf(stderr, "baton-exercise: %s\n", baton_error());
        return 1;
    }
    puts(right ? "\nAll nine answers are right." : "\nNot done yet: the first answer to mend is explained above.");
    return right ? 0 : 1;
}
