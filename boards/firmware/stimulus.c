/* Test inputs from a seed. hil/stimuli.py computes the same bytes for the oracle. */
#include "firmware.h"

enum { CELL = 8, BLOCK = 3 };

static uint32_t mix(uint32_t seed, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t hash = seed * 0x9E3779B1u + a * 0x85EBCA77u + b * 0xC2B2AE3Du + c * 0x27D4EB2Fu;
    hash = (hash ^ hash >> 15) * 0x2C1B3C6Du;
    hash = (hash ^ hash >> 12) * 0x297A2D39u;
    return hash >> 24;
}

static uint32_t level(enum pattern pattern, uint32_t seed, uint32_t y, uint32_t x, uint32_t c) {
    if (pattern == NOISE) return mix(seed, y, x, c);
    if (pattern == EXTREMES) return mix(seed, y / BLOCK, x / BLOCK, c) < 128 ? 0 : 255;

    const uint32_t row = y / CELL, column = x / CELL, down = y % CELL, right = x % CELL;
    const uint32_t above =
        mix(seed, row, column, c) * (CELL - right) + mix(seed, row, column + 1, c) * right;
    const uint32_t below =
        mix(seed, row + 1, column, c) * (CELL - right) + mix(seed, row + 1, column + 1, c) * right;
    return (above * (CELL - down) + below * down) / (CELL * CELL);
}

void stimulus_fill(uint8_t *destination, const struct input *input, enum pattern pattern,
                   uint32_t seed, uint32_t offset, uint32_t bytes) {
    for (uint32_t at = offset; at < offset + bytes; at++) {
        const uint32_t y = at / input->row_bytes, within = at % input->row_bytes;
        const uint32_t value =
            level(pattern, seed, y, within / input->channels, within % input->channels);
        *destination++ = (uint8_t)(input->is_unsigned ? value : value - 128);
    }
}
