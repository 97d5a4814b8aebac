/* Write batch norm's backward yourself. Replace each BLANK, from the top down, and check it with `./run exercise`.
 *
 * The forward pass is done, and `f` holds its numbers: f->m, f->x[i], f->gamma, and
 *
 *     f->mean      μ  = Σ x / m
 *     f->variance  σ² = Σ (x − μ)² / m
 *     f->s         s  = √(σ² + ε)
 *     f->xhat[i]   x̂  = (x − μ) / s        and the output was y = γ·x̂ + β
 *
 * dy[i] is dL/dy, the gradient that the layers above send back. One rule gives all the rest: a value's gradient is
 * upstream × local, summed over the places where the value was used. docs/tutorial.md derives each step. */
#include "batchnorm.h"

/* Everything in `g` starts at 0. m is an int, so write 1.0 / m and not 1 / m. */
void backward(const forward_pass *f, const double *dy, gradients *g) {
    int m = f->m;

    /* 1. dL/dx̂. Each x̂ went into one y. */
    for (int i = 0; i < m; i++) g->dxhat[i] = BLANK;

    /* 2. dL/dσ². σ² went into every x̂ = (x − μ)·(σ² + ε)^(−½). */
    for (int i = 0; i < m; i++) g->dvariance += BLANK;

    /* 3. dL/dμ. μ went into every x̂, and into σ². */
    for (int i = 0; i < m; i++) g->dmean += BLANK;

    /* 4. dL/dx. Each x went into its own x̂, into μ and into σ². */
    for (int i = 0; i < m; i++) {
        double direct = BLANK;
        double via_mean = BLANK;
        double via_variance = BLANK;
        g->dx[i] = direct + via_mean + via_variance;
    }

    /* 5. dL/dγ. One γ scaled the whole batch. */
    for (int i = 0; i < m; i++) g->dgamma += BLANK;

    /* 6. dL/dβ. One β shifted it. */
    for (int i = 0; i < m; i++) g->dbeta += BLANK;
}

/* 7. dL/dx again, in the compact form that libraries use. Put your steps 1 to 3 into step 4, and replace x − μ by x̂·s.
 * What is left needs only dy, x̂, γ, s and two means over the batch. */
void compact_backward(const forward_pass *f, const double *dy, double *dx) {
    double shift = 0, stretch = 0;
    for (int i = 0; i < f->m; i++) {
        shift += BLANK;   /* the mean that comes from the path through μ */
        stretch += BLANK; /* the mean that comes from the path through σ² */
    }
    for (int i = 0; i < f->m; i++) dx[i] = BLANK;
}

/* Evaluation normalizes by running statistics. Each training batch moves them toward its own by the share `momentum`:
 * 0 leaves them alone, and 1 replaces them. */
void update_running(const forward_pass *f, double momentum, running_statistics *running) {
    /* 8. The running mean. */
    running->mean = BLANK;

    /* 9. The running variance. It estimates that of all the data, so it takes the batch's unbiased variance. */
    running->variance = BLANK;
}
