#include "report/graph.h"

#include "base/error.h"
#include "base/memory.h"

#include <stdlib.h>

/* The tensor's slot, or the empty one where it belongs. The factor is 2⁶⁴ over the golden ratio. */
static bt_tape_graph_slot *slot_of(const bt_tape_graph *graph, const baton_tensor *tensor) {
    uint64_t at = (uintptr_t)tensor * UINT64_C(0x9E3779B97F4A7C15) >> (64 - graph->slot_bits);
    while (graph->slots[at].tensor && graph->slots[at].tensor != tensor)
        at = (at + 1) % (UINT64_C(1) << graph->slot_bits);
    return &graph->slots[at];
}

bt_vertex *bt_tape_graph_find(const bt_tape_graph *graph, const baton_tensor *tensor) {
    return slot_of(graph, tensor)->vertex;
}

static void add_vertex(bt_tape_graph *graph, const baton_tensor *tensor, const bt_node *node) {
    bt_tape_graph_slot *slot = slot_of(graph, tensor);
    if (!tensor || slot->tensor) return;
    *slot = (bt_tape_graph_slot){tensor, &graph->vertices[graph->count++]};
    *slot->vertex = (bt_vertex){tensor, node};
}

static void add_node(bt_tape_graph *graph, const bt_node *node) {
    for (int64_t i = 0; i < node->input_count; i++) add_vertex(graph, node->inputs[i].tensor, NULL);
    if (node->op != bt_layout_op) add_vertex(graph, node->output, node);
    else
        *slot_of(graph, node->output) =
            (bt_tape_graph_slot){node->output, bt_tape_graph_find(graph, node->inputs[0].tensor)};
}

static int add_nodes(bt_tape_graph *graph, const baton_tape *tape) {
    int64_t count = 0, most_tensors = 0;
    for (const bt_node *node = tape->last_node; node; node = node->previous) {
        count++;
        most_tensors += node->input_count + 1;
    }
    for (graph->slot_bits = 1; INT64_C(1) << graph->slot_bits < 2 * most_tensors;) graph->slot_bits++;
    graph->vertices = bt_calloc(most_tensors, sizeof *graph->vertices);
    graph->slots = bt_calloc(INT64_C(1) << graph->slot_bits, sizeof *graph->slots);
    const bt_node **in_order = graph->vertices && graph->slots ? bt_calloc(count, sizeof(bt_node *)) : NULL;
    if (!in_order) return BATON_ERROR_MEMORY;
    const bt_node *node = tape->last_node;
    for (int64_t i = count - 1; i >= 0; i--, node = node->previous) in_order[i] = node;
    for (int64_t i = 0; i < count; i++) add_node(graph, in_order[i]);
    free(in_order);
    return 0;
}

static int give_name(bt_tape_graph *graph, const baton_tensor *tensor, const char *name) {
    bt_vertex *vertex = bt_tape_graph_find(graph, tensor);
    if (!vertex || !name) return 0;
    free(vertex->name);
    vertex->name = bt_strdup(name);
    return vertex->name ? 0 : BATON_ERROR_MEMORY;
}

static int name_by_path(const char *path, baton_tensor *tensor, bool is_parameter, void *graph) {
    (void)is_parameter;
    return give_name(graph, tensor, path);
}

int bt_tape_graph_of(const baton_tape *tape, const baton_print_options *options, bt_tape_graph *graph) {
    *graph = (bt_tape_graph){0};
    if (options->name_count < 0 || (options->name_count && !options->names))
        return baton_fail(BATON_ERROR_ARGUMENT, "baton_tape_print: expected an array of names and its length");
    int status = add_nodes(graph, tape);
    if (!status && options->net) status = baton_each_tensor(options->net, name_by_path, graph);
    for (int64_t i = 0; !status && i < options->name_count; i++)
        status = give_name(graph, options->names[i].tensor, options->names[i].name);
    return status;
}

void bt_tape_graph_free(bt_tape_graph *graph) {
    for (int64_t i = 0; i < graph->count; i++) free(graph->vertices[i].name);
    free(graph->vertices);
    free(graph->slots);
    *graph = (bt_tape_graph){0};
}
