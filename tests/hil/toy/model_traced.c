#include "model_traced.h"

void model_run_traced(void *memory, uint32_t *checksums) {
    int8_t *arena = memory;
    model_trace_begin(0);
    model_layer_0(arena, arena + 144);
    model_trace_end(0);
    for (int at = 0; checksums && at < 144; at++) checksums[0] += (at + 1) * (uint8_t)arena[144 + at];
    model_trace_begin(1);
    model_layer_1(arena + 144, arena + 288);
    model_trace_end(1);
}

int model_run_rows_traced(void *arena, int (*read_row)(void *, int, void *), void *context,
                          uint32_t *checksums) {
    for (int row = 0; row < 6; row++) {
        const int status = read_row(context, row, (int8_t *)arena + row * 24);
        if (status) return status;
    }
    model_run_traced(arena, checksums);
    return 0;
}
