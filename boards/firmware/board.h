/* What a board's clock.c implements, and its tools for registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "board_facts.h" /* generated from board.yaml and the chosen clock */

enum clock_status {
    CLOCK_OK,
    CLOCK_NO_OSCILLATOR,
    CLOCK_NO_VOLTAGE,
    CLOCK_NO_WAIT_STATES,
    CLOCK_NO_PLL,
    CLOCK_NO_SWITCH,
    CLOCK_UNTOUCHED, /* The chip is not the one that board.yaml describes. */
};

/* Brings the core to CLOCK_HZ. On failure the chip should be left on OSCILLATOR_HZ with its bus
   dividers set, so that the serial port can still say what went wrong. */
enum clock_status board_start_clock(void);

/* Optional. It runs first of all, and must not write to RAM, the stack included. */
void board_start_supply(void);

/* Optional. It runs once the clock is set, and maps the `external` memories of board.yaml. On an
   M7 it also makes them cacheable. A real board without it runs nothing that lies in them. */
void board_map_memories(void);

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define FIELD(position, width) ((0xFFFFFFFFu >> (32 - (width))) << (position))

/* Always, so that board_start_supply needs no stack. */
#define BOARD_INLINE static inline __attribute__((always_inline))

#define GET(reg, field) get_field(&reg, reg##_##field)
#define SET(reg, field, value) set_field(&reg, reg##_##field, value)
#define AWAIT(reg, field, value) await_field(&reg, reg##_##field, value)

/* The encodings of HPRE (up to 16) and PPRE, which all STM32 families share. */
#define AHB_PRESCALER(divider) ((divider) == 1 ? 0 : 7 + __builtin_ctz(divider))
#define APB_PRESCALER(divider) ((divider) == 1 ? 0 : 3 + __builtin_ctz(divider))

BOARD_INLINE uint32_t get_field(volatile uint32_t *reg, uint32_t mask) {
    return (*reg & mask) >> __builtin_ctz(mask);
}

BOARD_INLINE void set_field(volatile uint32_t *reg, uint32_t mask, uint32_t value) {
    *reg = (*reg & ~mask) | (value << __builtin_ctz(mask) & mask);
    (void)*reg; /* A peripheral's clock starts only once the write has crossed the bus. */
}

/* Gives up after 20 ms or more at 64 MHz: a hundred times the slowest PLL's time to lock. */
BOARD_INLINE bool await_field(volatile uint32_t *reg, uint32_t mask, uint32_t value) {
    for (uint32_t tries = 0; tries < 400000; tries++) {
        if (get_field(reg, mask) == value) return true;
    }
    return false;
}

BOARD_INLINE uint32_t board_device_id(void) {
#ifdef DEVICE_ID_ADDRESS
    return REGISTER(DEVICE_ID_ADDRESS) & 0xFFF;
#else
    return 0;
#endif
}

/* One family's clock or power settings can stop a chip of another. */
BOARD_INLINE bool board_is_expected_chip(void) {
#ifdef DEVICE_ID
    return board_device_id() == DEVICE_ID;
#else
    return true;
#endif
}
