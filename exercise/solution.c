/* The solution to batchnorm.c. `./run exercise exercise/solution.c` checks it. */
#include "batchnorm.h"

void backward(const forward_pass *f, const double *dy, gradients *g) {
    int m = f->m;
    double s = f->s;

    /* 1. Each x̂ went into one y = γ·x̂ + β. */
    for (int i = 0; i < m; i++) g->dxhat[i] = dy[i] * f->gamma;

    /* 2. σ² went into every x̂ = (x − μ)·(σ² + ε)^(−½). */
    for (int i = 0; i < m; i++) g->dvariance += g->dxhat[i] * -0.5 * (f->x[i] - f->mean) / (s * s * s);

    /* 3. μ went into every x̂, and into σ². The second term sums to 0, so leaving it out is right too. */
    for (int i = 0; i < m; i++) g->dmean += g->dxhat[i] * -1 / s + g->dvariance * -2 * (f->x[i] - f->mean) / m;

    /* 4. Each x went into its own x̂, into μ and into σ². */
    for (int i = 0; i < m; i++) {
        double direct = g->dxhat[i] / s;
        double via_mean = g->dmean / m;
        double via_variance = g->dvariance * 2 * (f->x[i] - f->mean) / m;
        g->dx[i] = direct + via_mean + via_variance;
    }

    /* 5 and 6. One γ and one β served the whole batch. */
    for (int i = 0; i < m; i++) g->dgamma += dy[i] * f->xhat[i];
    for (int i = 0; i < m; i++) g->dbeta += dy[i];
}

/* 7. dL/dx = γ / s · (dy − mean(dy) − x̂·mean(dy·x̂)) */
void compact_backward(const forward_pass *f, const double *dy, double *dx) {
    double shift = 0, stretch = 0;
    for (int i = 0; i < f->m; i++) {
        shift += dy[i] / f->m;
        stretch += dy[i] * f->xhat[i] / f->m;
    }
    for (int i = 0; i < f->m; i++) dx[i] = f->gamma / f->s * (dy[i] - shift - f->xhat[i] * stretch);
}

/* 8 and 9. A batch spreads less around its own mean than around the true one, and m / (m − 1) makes up for that. */
void update_running(const forward_pass *f, double momentum, running_statistics *running) {
    running->mean = (1 - momentum) * running->mean + momentum * f->mean;
    running->variance = (1 - momentum) * running->variance + momentum * f->variance * f->m / (f->m - 1);
}
