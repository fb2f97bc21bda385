#include <stdint.h>

void model_layer_0(const int8_t *input, int8_t *output) {
    for (int at = 0; at < 144; at++) output[at] = (int8_t)(3 * input[at] + 1);
}
