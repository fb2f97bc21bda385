#include <stdint.h>

void model_layer_1(const int8_t *input, int8_t *output) {
    for (int column = 0; column < 24; column++) {
        int sum = 0;
        for (int row = 0; row < 6; row++) sum += input[24 * row + column];
        output[column] = (int8_t)sum;
    }
    /* extra */
}
