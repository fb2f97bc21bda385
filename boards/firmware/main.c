/* The test firmware: it answers one request at a time, and says nothing unasked. */
#include "firmware.h"

#define SCB_CFSR REGISTER(0xE000ED28)
#define SCB_CFSR_STKERR FIELD(12, 1)

enum { STACKED_LR = 5, STACKED_PC = 6 };

static struct frame request;
static uint16_t sequence; /* of the request that is being served */

/* After a fault nothing can be trusted, so every later request gets the same answer. */
void report_fault(enum fault fault, const uint32_t *exception_frame) {
    stopwatch_pause();
    const uint32_t status = __ARM_ARCH >= 7 ? SCB_CFSR : 0;
    const bool has_frame = !(status & SCB_CFSR_STKERR); /* Reading it would lock the core up. */
    for (;; sequence = request.sequence) {
        frame_begin(FAULT, sequence);
        frame_add_word(fault);
        frame_add_word(has_frame ? exception_frame[STACKED_PC] : 0);
        frame_add_word(has_frame ? exception_frame[STACKED_LR] : 0);
        frame_add_word(status);
        frame_end();
        (void)frame_receive(&request);
    }
}

int main(void) {
    const enum clock_status clock_status =
        board_is_expected_chip() ? board_start_clock() : CLOCK_UNTOUCHED;
    if (clock_status == CLOCK_OK) board_map_memories();
    serial_start(clock_status);
    for (;;) {
        switch (frame_receive(&request) ? request.kind : REJECT) {
        case HELLO:
            frame_begin(HELLO, request.sequence);
            frame_add_word(clock_status);
            frame_add_word(board_device_id());
            run_describe();
            break;
        case READ_CLOCK: {
            const uint32_t count = stopwatch_free_running();
            frame_begin(READ_CLOCK, request.sequence);
            frame_add_word(count);
            break;
        }
        case RUN:
            sequence = request.sequence;
            run_serve(&request);
            break;
        default:
            frame_begin(REJECT, request.sequence);
        }
        frame_end();
    }
}
