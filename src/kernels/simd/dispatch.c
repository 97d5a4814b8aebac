#include "kernels/simd/kernels.h"

#define TEXT(name) #name
#define EXPAND_TEXT(name) TEXT(name)
#define ENTRY(name) KERNEL(name),

const bt_kernel_table KERNEL(kernels) = {EXPAND_TEXT(BT_ISA), LANES, &KERNEL(conv_direct), &KERNEL(conv_winograd),
                                         BT_EACH_KERNEL(ENTRY)};
