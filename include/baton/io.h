/* The model file: safetensors that PyTorch loads as a state dict, with a description of the network in its metadata.
 * docs/model-file.md has the format and its limits. */
#ifndef BATON_IO_H
#define BATON_IO_H

#include <baton/export.h>
#include <baton/nn.h>

BATON_BEGIN_DECLARATIONS

/* Replaces the file in one step, so a failure or a crash leaves the earlier one intact. Refuses weights that are not
 * finite. Of a network with a layer of your own it saves no description, so only baton_load_weights can read that. */
BATON_API int baton_save(const baton_layer *net, const char *path);

/* The network in a model file or a checkpoint, or in such a file's bytes. Draws no random numbers. */
BATON_API baton_layer *baton_load(const char *path);
BATON_API baton_layer *baton_load_memory(const void *bytes, size_t size);

/* A freshly initialized network from a description, as JSON text or in a file:
 *     {"type": "Sequential", "layers": [{"type": "Linear", "in_features": 4, "out_features": 3}, {"type": "ReLU"}]} */
BATON_API baton_layer *baton_build(const char *json);
BATON_API baton_layer *baton_build_file(const char *path);

typedef struct baton_weights_options {
    /* Load the tensors whose names and shapes fit, of which there must be one, and leave out the others. If most of the
     * network's tensors and most of the file's would be left out, the load is refused unless `left_out` is set. */
    bool partial;
    /* After a partial load, called with each tensor that was left out and the reason. If those are most of the
     * network's, the first reason says so. May be NULL. */
    void (*left_out)(const char *name, const char *reason, void *context);
    void *context;
} baton_weights_options;

/* Copies a state dict in safetensors into `net`, by name. Takes F32, F16, BF16 and F64, and a prefix that all names
 * share, such as "module.". Refuses a missing, extra or misshapen tensor, a value that is not finite and a negative
 * variance, and then leaves `net` as it was. Unless the load is partial, the file's info replaces the network's. */
BATON_API int baton_load_weights(baton_layer *net, const char *path, const baton_weights_options *options);

BATON_END_DECLARATIONS
#endif
