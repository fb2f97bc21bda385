/* A two-layer library in the form of an export: a 6x8x3 image, scaled, then summed by column. */
#ifndef MODEL_H
#define MODEL_H

#include <stdint.h>

#include "toy_options.h"

#define MODEL_ARENA_BYTES 384
#define MODEL_INPUT_COUNT 1
#define MODEL_INPUT_0_BYTES 144
#define MODEL_OUTPUT_COUNT 1
#define MODEL_OUTPUT_BYTES {24}

#if TOY_ROWS
#define MODEL_ROW_BYTES 24
int model_run_rows(void *arena, int (*read_row)(void *, int, void *), void *context);
#else
void *model_input(void *arena, int index);
void model_run(void *arena);
#endif
void *model_output(void *arena, int index);

void model_layer_0(const int8_t *input, int8_t *output);
void model_layer_1(const int8_t *input, int8_t *output);

#endif
