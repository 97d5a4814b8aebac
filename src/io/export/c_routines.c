/* The text of the functions that an exported C file calls. All index with long, since int may have 16 bits. */
#include "io/export/c_source.h"

// clang-format off
const char *const bt_c_routines[BT_C_ROUTINE_COUNT] = {
[BT_C_WINDOW] =
"/* A window that slides along one axis. */\n"
"typedef struct {\n"
"    long size, out, kernel, stride, padding, dilation;\n"
"} axis;\n"
"\n"
"/* Where tap `k` of output `i` lies in the input; -1 in the padding. */\n"
"static long tap(const axis *a, long i, long k) {\n"
"    long at = i * a->stride + k * a->dilation - a->padding;\n"
"    return at >= 0 && at < a->size ? at : -1;\n"
"}\n",

[BT_C_CONV] =
"/* Adds weight * x[tap(row), tap(column)] to each output of one channel. */\n"
"static void add_tap(const float *x, float *y, const axis *h, const axis *w, long a, long b, float weight) {\n"
"    long shift = b * w->dilation - w->padding, first = 0, end = w->out;\n"
"    while (first < end && tap(w, first, b) < 0) first++;\n"
"    while (first < end && tap(w, end - 1, b) < 0) end--;\n"
"    for (long i = 0; i < h->out; i++) {\n"
"        long row = tap(h, i, a);\n"
"        if (row < 0) continue;\n"
"        for (long j = first; j < end; j++) y[i * w->out + j] += weight * x[row * w->size + j * w->stride + shift];\n"
"    }\n"
"}\n"
"\n"
"static void conv(const float *x, float *y, const axis *h, const axis *w, long inputs, long outputs, long groups,\n"
"                 const float *weight, const float *bias) {\n"
"    for (long o = 0; o < outputs; o++, y += h->out * w->out) {\n"
"        long first = o / (outputs / groups) * (inputs / groups);\n"
"        for (long i = 0; i < h->out * w->out; i++) y[i] = bias ? bias[o] : 0.0f;\n"
"        for (long c = first; c < first + inputs / groups; c++)\n"
"            for (long a = 0; a < h->kernel; a++)\n"
"                for (long b = 0; b < w->kernel; b++) add_tap(x + c * h->size * w->size, y, h, w, a, b, *weight++);\n"
"    }\n"
"}\n",

[BT_C_POOL] =
"/* Each window's mean, in which padding counts as zeros, or else its largest value. */\n"
"static void pool(const float *x, float *y, const axis *h, const axis *w, long channels, int average) {\n"
"    for (long c = 0; c < channels; c++, x += h->size * w->size)\n"
"        for (long i = 0; i < h->out * w->out; i++) {\n"
"            float result = average ? 0.0f : -HUGE_VALF;\n"
"            for (long k = 0; k < h->kernel * w->kernel; k++) {\n"
"                long row = tap(h, i / w->out, k / w->kernel), column = tap(w, i % w->out, k % w->kernel);\n"
"                if (row < 0 || column < 0) continue;\n"
"                float value = x[row * w->size + column];\n"
"                if (average) result += value;\n"
"                else if (value > result || isnan(value)) result = value;\n"
"            }\n"
"            *y++ = average ? result / (float)(h->kernel * w->kernel) : result;\n"
"        }\n"
"}\n",

[BT_C_ADAPTIVE_POOL] =
"/* Output i of n is the mean of inputs floor(i * size / n) up to ceil((i + 1) * size / n). */\n"
"static void adaptive_pool(const float *x, float *y, long channels, long height, long width, long rows, long columns) {\n"
"    for (long c = 0; c < channels; c++, x += height * width)\n"
"        for (long i = 0; i < rows; i++)\n"
"            for (long j = 0; j < columns; j++) {\n"
"                long top = i * height / rows, bottom = ((i + 1) * height + rows - 1) / rows;\n"
"                long left = j * width / columns, right = ((j + 1) * width + columns - 1) / columns;\n"
"                double sum = 0;\n"
"                for (long a = top; a < bottom; a++)\n"
"                    for (long b = left; b < right; b++) sum += (double)x[a * width + b];\n"
"                *y++ = (float)(sum / (double)((bottom - top) * (right - left)));\n"
"            }\n"
"}\n",

[BT_C_LINEAR] =
"static void linear(const float *x, float *y, long rows, long inputs, long outputs, const float *weight,\n"
"                   const float *bias) {\n"
"    for (long r = 0; r < rows; r++, x += inputs)\n"
"        for (long o = 0; o < outputs; o++) {\n"
"            float sum = 0.0f;\n"
"            for (long i = 0; i < inputs; i++) sum += weight[o * inputs + i] * x[i];\n"
"            *y++ = bias ? sum + bias[o] : sum;\n"
"        }\n"
"}\n",

[BT_C_NORMALIZE] =
"/* (x - mean) / sqrt(variance + eps), for each run of `size` values. */\n"
"static void normalize(const float *x, float *y, long runs, long size, double eps) {\n"
"    for (long r = 0; r < runs; r++, x += size, y += size) {\n"
"        double mean = 0, squares = 0;\n"
"        for (long i = 0; i < size; i++) mean += (double)x[i];\n"
"        mean /= (double)size;\n"
"        for (long i = 0; i < size; i++) squares += ((double)x[i] - mean) * ((double)x[i] - mean);\n"
"        double scale = 1 / sqrt(squares / (double)size + eps);\n"
"        for (long i = 0; i < size; i++) y[i] = (float)(((double)x[i] - mean) * scale);\n"
"    }\n"
"}\n",

[BT_C_AFFINE] =
"/* (x - mean[c]) * scale[c] + bias[c], on the shape [outer, channels, inner]. */\n"
"static void affine(const float *x, float *y, long outer, long channels, long inner, const float *mean,\n"
"                   const float *scale, const float *bias) {\n"
"    for (long i = 0; i < outer * channels; i++) {\n"
"        long c = i % channels;\n"
"        for (long j = 0; j < inner; j++) *y++ = (*x++ - (mean ? mean[c] : 0.0f)) * scale[c] + (bias ? bias[c] : 0.0f);\n"
"    }\n"
"}\n",

[BT_C_SOFTMAX] =
"/* exp(x) / sum(exp(x)), or its logarithm, along the middle axis of the shape [outer, size, inner]. */\n"
"static void softmax(const float *x, float *y, long outer, long size, long inner, int logarithm) {\n"
"    for (long i = 0; i < outer * inner; i++) {\n"
"        long first = i / inner * size * inner + i % inner, end = first + size * inner;\n"
"        float largest = x[first], sum = 0.0f;\n"
"        for (long k = first; k < end; k += inner) largest = fmaxf(largest, x[k]);\n"
"        for (long k = first; k < end; k += inner) sum += expf(x[k] - largest);\n"
"        for (long k = first; k < end; k += inner)\n"
"            y[k] = logarithm ? x[k] - largest - logf(sum) : expf(x[k] - largest) / sum;\n"
"    }\n"
"}\n",
};
// clang-format on
