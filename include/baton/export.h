/* A network as C source, or as ONNX. */
#ifndef BATON_EXPORT_H
#define BATON_EXPORT_H

#include <baton/nn.h>

BATON_BEGIN_DECLARATIONS

/* Both write what a network of built-in layers computes in BATON_EVAL. `input` is the shape of a batch, whose first
 * size does not matter. docs/export.md has more.
 *
 * To C: "digits.c" and "digits.h", folded, in C99 that needs only libm, never calls malloc and computes in float.
 * For one example in row-major order, they define
 *
 *     void digits_predict(const float *input, float *output);
 *
 * They also have a self-test, and what the model's info allows: functions for pixels, for a table's rows and for the
 * likeliest class, and the stored scaling and names. */
BATON_API int baton_export_c(const baton_layer *net, baton_shape input, const char *path);
/* To ONNX, at opset 17: from "input" to "output", with a free batch size. */
BATON_API int baton_export_onnx(const baton_layer *net, baton_shape input, const char *path);

BATON_END_DECLARATIONS
#endif
