/* Puts a wrong answer into words. Most slips multiply a term by a telling factor, such as ½ or m / (m − 1). */
#include "checker/checker.h"

enum { DIRECT, VIA_MEAN, VIA_VARIANCE, PATHS };
enum { SLIPS = 15 };
static const char *const path_names[PATHS] = {"the direct path", "the path through μ", "the path through σ²"};

/* Two numbers that differ by less than this share are the same, up to float's rounding. */
static const double SAME = 1e-4;

typedef struct {
    double factor;
    const char *words;
} slip;

static slip slip_number(const bt_paper_set *right, int number) {
    double m = (double)right->m, gamma = right->values->gamma, s = right->deviation;
    double without_eps = sqrt(right->variance);
    const slip slips[SLIPS] = {{-1, "the sign is wrong"},
                               {0.5, "the factor 2 is lost, which comes from the slope of (x − μ)²"},
                               {2, "the factor ½ is lost, which comes from the slope of the square root"},
                               {m / (m - 1), "m − 1 stands for m: only the running variance divides by m − 1"},
                               {m, "the division by m is missing"},
                               {1 / m, "there is a division by m too many"},
                               {1 / gamma, "γ is forgotten"},
                               {gamma, "there is a factor γ too many"},
                               {s, "a division by s is missing"},
                               {1 / s, "there is a division by s too many"},
                               {s * s, "a division by s² is missing"},
                               {1 / (s * s), "there is a division by s² too many"},
                               {s / without_eps, "ε is forgotten: s is √(σ² + ε)"},
                               {pow(s / without_eps, 3), "ε is forgotten: s³ is (σ² + ε)^(3/2)"},
                               {s / right->variance, "σ² stands for s, which is √(σ² + ε)"}};
    return slips[number];
}

static bool is_same(double a, double b) { return fabs(a - b) <= SAME * fabs(b); }

/* The fewest slips, up to three, whose factors multiply to `factor`: a bit for each. 0 if there are none. */
static unsigned slips_behind(const bt_paper_set *right, double factor) {
    for (int count = 0; count <= 3; count++)
        for (unsigned chosen = 0; chosen < 1U << SLIPS; chosen++) {
            if (__builtin_popcount(chosen) != count) continue;
            double product = 1;
            for (int i = 0; i < SLIPS; i++)
                if (chosen >> i & 1) product *= slip_number(right, i).factor;
            if (is_same(factor, product)) return chosen;
        }
    return 0;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

bool explain_multiple(FILE *out, const bt_paper_set *right, const double *yours, const double *wanted, int count) {
    double factor = dot(yours, wanted, count) / dot(wanted, wanted, count);
    for (int i = 0; i < count; i++)
        if (!is_same(yours[i], factor * wanted[i])) return false;
    if (factor == 0) fputs("\nYours is 0. Is there a division of whole numbers? In C, 1 / 2 and 1 / m are 0.\n", out);
    unsigned found = slips_behind(right, factor);
    if (found) fprintf(out, "\nYours is %.4g times the right one. It looks as if:\n", factor);
    for (int i = 0; i < SLIPS; i++)
        if (found >> i & 1) fprintf(out, "  - %s.\n", slip_number(right, i).words);
    return found || factor == 0;
}

/* Least squares, by elimination on the normal equations. Their matrix is positive definite, so no pivot is 0. */
static void fit(double terms[PATHS][LARGEST_BATCH], const double *dx, int m, double *factors) {
    double rows[PATHS][PATHS + 1];
    for (int i = 0; i < PATHS; i++)
        for (int j = 0; j <= PATHS; j++) rows[i][j] = dot(terms[i], j < PATHS ? terms[j] : dx, m);
    for (int pivot = 0; pivot < PATHS; pivot++)
        for (int i = 0; i < PATHS; i++) {
            if (i == pivot) continue;
            double multiple = rows[i][pivot] / rows[pivot][pivot];
            for (int j = 0; j <= PATHS; j++) rows[i][j] -= multiple * rows[pivot][j];
        }
    for (int i = 0; i < PATHS; i++) {
        factors[i] = rows[i][PATHS] / rows[i][i];
        if (fabs(factors[i]) < SAME) factors[i] = 0;
    }
}

/* The fit counts any term that is the same for all i as part of via_mean, wherever it came from. */
static void tell_odd_factor(FILE *out, int path, double factor) {
    fprintf(out, "  - Look at %s: it is %.4g times what it should be.\n", path_names[path], factor);
    if (path == VIA_MEAN)
        fputs("    If that path is right, another adds the same amount to every i. The one through σ² does so if it\n"
              "    has x for x − μ, or lacks its factor x̂.\n",
              out);
}

/* One line for a slip, with all the paths that have it. */
static void tell_slip(FILE *out, const bt_paper_set *right, int number, const unsigned *found) {
    const char *paths[PATHS];
    int count = 0;
    for (int path = 0; path < PATHS; path++)
        if (found[path] >> number & 1) paths[count++] = path_names[path];
    const char *words = slip_number(right, number).words;
    if (count == 1) fprintf(out, "  - In %s, %s.\n", paths[0], words);
    if (count == 2) fprintf(out, "  - In %s and %s, %s.\n", paths[0], paths[1], words);
    if (count == 3) fprintf(out, "  - In all three paths, %s.\n", words);
}

void explain_dx(FILE *out, const bt_paper_set *right, const double *dx) {
    int m = (int)right->m;
    double terms[PATHS][LARGEST_BATCH] = {0}, factors[PATHS], left_over[LARGEST_BATCH] = {0};
    for (int i = 0; i < m; i++) {
        terms[DIRECT][i] = right->values[i].direct;
        terms[VIA_MEAN][i] = right->values[i].via_mean;
        terms[VIA_VARIANCE][i] = right->values[i].via_variance;
    }
    fit(terms, dx, m, factors);
    for (int i = 0; i < m; i++) {
        left_over[i] = dx[i];
        for (int path = 0; path < PATHS; path++) left_over[i] -= factors[path] * terms[path][i];
    }
    bool fits = sqrt(dot(left_over, left_over, m)) <= 10 * SAME * sqrt(dot(dx, dx, m));
    if (!fits) {
        fputs("\nYour dL/dx is no mix of the three paths, so more than a factor is wrong. The direct term is in\n"
              "proportion to dL/dy, the one through μ is the same for all i, and the one through σ² is in proportion\n"
              "to x − μ. Check the indices, and that each sum is complete before it is used.\n",
              out);
        return;
    }

    fprintf(out, "\nYour dL/dx = %.4g·direct %c %.4g·via_mean %c %.4g·via_variance, where each factor should be 1.\n",
            factors[DIRECT], factors[VIA_MEAN] < 0 ? '-' : '+', fabs(factors[VIA_MEAN]),
            factors[VIA_VARIANCE] < 0 ? '-' : '+', fabs(factors[VIA_VARIANCE]));
    unsigned found[PATHS];
    for (int path = 0; path < PATHS; path++) {
        found[path] = slips_behind(right, factors[path]);
        if (factors[path] == 0)
            fprintf(out, "  - It looks as if %s is missing. (In C, 1 / m and 1 / 2 are 0.)\n", path_names[path]);
        else if (!found[path] && !is_same(factors[path], 1)) tell_odd_factor(out, path, factors[path]);
    }
    for (int number = 0; number < SLIPS; number++) tell_slip(out, right, number, found);
}
