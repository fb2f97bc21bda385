#include "model.h"

void *model_output(void *arena, int index) { return (int8_t *)arena + 288 + index; }

static void run_layers(int8_t *arena) {
    model_layer_0(arena, arena + 144);
    model_layer_1(arena + 144, arena + 288);
}

#if TOY_ROWS
int model_run_rows(void *arena, int (*read_row)(void *, int, void *), void *context) {
    for (int row = 0; row < 6; row++) {
        const int status = read_row(context, row, (int8_t *)arena + row * MODEL_ROW_BYTES);
        if (status) return status;
    }
    run_layers(arena);
    return 0;
}
#else
void *model_input(void *arena, int index) { return (int8_t *)arena + index; }

void model_run(void *arena) { run_layers(arena); }
#endif
