#include "model.h"

#define MODEL_TRACE_LAYERS 2
#define MODEL_TRACE_TENSORS 1

void model_trace_begin(int slot);
void model_trace_end(int slot);
void model_run_traced(void *arena, uint32_t *checksums);
int model_run_rows_traced(void *arena, int (*read_row)(void *, int, void *), void *context,
                          uint32_t *checksums);
