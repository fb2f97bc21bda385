/* What the parts of the test firmware share. hil/link/protocol.py is the other end of the wire. */
#pragma once

#include <stddef.h>

#include "board.h"

/* serial.c */
void serial_start(enum clock_status clock);
void serial_put(uint8_t byte);
uint8_t serial_get(void);

/* frames.c */
#define PROTOCOL_VERSION 1
#define MAX_PAYLOAD_BYTES 256

enum frame_kind { HELLO = 1, READ_CLOCK, RUN, FETCH, DATA, FAULT, REJECT };

struct frame {
    uint8_t version, kind;
    uint16_t sequence;
    uint8_t payload[MAX_PAYLOAD_BYTES + 4]; /* the CRC lands here too */
    uint32_t payload_bytes;
};

extern const uint64_t firmware_build_id;

uint32_t crc32(uint32_t crc, const void *data, size_t bytes);
bool frame_receive(struct frame *frame); /* false if it is damaged or of another version */
void frame_begin(enum frame_kind kind, uint16_t sequence);
void frame_add(const void *data, size_t bytes);
void frame_add_word(uint32_t word);
void frame_end(void);
void frame_heartbeat(void);

/* stopwatch.c. While it runs, SysTick widens the cycle counter to 64 bits, sends a heartbeat, and
   reports a hang after `tick_limit` ticks of 2^24 cycles. A limit of 0 leaves SysTick off. */
void stopwatch_start(uint32_t tick_limit);
void stopwatch_pause(void);
void stopwatch_resume(void);
uint64_t stopwatch_read(void);
uint32_t stopwatch_free_running(void);

/* stimulus.c */
enum source { SEEDED, SEEDED_EXTREMES, FROM_HOST };

struct input {
    uint32_t bytes, columns, pixel_bytes, value_bytes, form, first_seed;
};

/* `offset` and `bytes` are whole rows. */
void stimulus_fill(uint8_t *destination, const struct input *input, enum source source,
                   uint32_t seed, uint32_t offset, uint32_t bytes);

/* main.c */
enum fault { HARD_FAULT, HANG };

_Noreturn void report_fault(enum fault fault, const uint32_t *exception_frame);

/* run.c */
void run_describe(void);
void run_serve(struct frame *frame); /* It takes the request, and reuses the frame for inputs. */

/* vectors.S. The model has a stack of its own, so that none of our frames is counted as its. */
struct call {
    const void *arguments[4];
    void (*function)(void);
    uint32_t *stack_top;
};

void call_on_model_stack(const struct call *call);
int read_row_on_our_stack(void *context, int row, void *destination);
