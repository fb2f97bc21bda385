/* One inference or a sequence of steps, of the exported code or of its traced twin, and the reply
   that describes it. */
#include "firmware.h"
#include "job.h" /* generated: the model's header and names, and the layout of its inputs */

enum mode { TIMED, CHECKSUMMED, PROFILED };
enum { ARENA_GUARD_BROKEN = 1, STACK_GUARD_BROKEN = 2, STATE_LOST = 4 };
enum { GUARD_BYTES = 64, STACK_GUARD_WORDS = 8 };

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define GUARDED_STATE_SIZE (JOB_STATE_SIZE ? JOB_STATE_SIZE + GUARD_BYTES : 0)
#define STACK_PAINT 0x5AC3A53Cu

struct run {
    uint8_t mode, source, send_outputs, unused;
    uint32_t seed, tick_limit;
    uint32_t first_step, steps; /* Step 0 comes after a reset. With no state there is no other. */
};

static const struct input inputs[] = JOB_INPUTS;
static const uint32_t output_bytes[] = JOB_OUTPUT_SIZES;

extern uint32_t firmware_model_stack[], firmware_model_stack_top[];
#define STACK_WORDS ((uint32_t)(firmware_model_stack_top - firmware_model_stack))

/* On an 8-byte boundary and no better one, which is all that the user promises. */
__attribute__((section(".noinit.arena"), aligned(16)))
static uint8_t guarded[8 + GUARD_BYTES + JOB_ARENA_SIZE + GUARD_BYTES + GUARDED_STATE_SIZE];
static uint8_t *const arena = guarded + 8 + GUARD_BYTES;
static uint8_t *const state = guarded + sizeof guarded - GUARDED_STATE_SIZE;

static struct run run;
static struct frame *data;
static uint16_t sequence;
static bool input_lost;
static uint32_t steps_done, output_crcs[COUNT(output_bytes)];
static uint64_t slowest_cycles;

static uint8_t rubbish(size_t at) { return (uint8_t)((at + run.seed + run.mode) * 0x9E3779B1u >> 24); }

static bool fetch(uint32_t index, uint8_t *destination, uint32_t offset, uint32_t bytes) {
    while (bytes) {
        const uint32_t count = bytes < MAX_PAYLOAD_BYTES ? bytes : MAX_PAYLOAD_BYTES;
        frame_begin(FETCH, sequence);
        frame_add_word(index);
        frame_add_word(offset);
        frame_add_word(count);
        frame_end();
        if (!frame_receive(data) || data->kind != DATA || data->sequence != sequence ||
            data->payload_bytes != count) {
            return false;
        }
        for (uint32_t at = 0; at < count; at++) *destination++ = data->payload[at];
        offset += count;
        bytes -= count;
    }
    return true;
}

static void fill(uint32_t index, void *destination, uint32_t offset, uint32_t bytes) {
    if (run.source != FROM_HOST) {
        const uint32_t seed = run.seed + steps_done * JOB_SEEDS_PER_STEP;
        stimulus_fill(destination, &inputs[index], run.source, seed, offset, bytes);
    } else if (!input_lost) {
        offset += (steps_done - run.first_step) * inputs[index].bytes;
        input_lost = !fetch(index, destination, offset, bytes);
    }
}

#ifdef JOB_ROW_SIZE
/* The camera's time is not the model's. */
int run_read_row(void *context, int row, void *destination) {
    (void)context;
    stopwatch_pause();
    fill(0, destination, (uint32_t)row * JOB_ROW_SIZE, JOB_ROW_SIZE);
    stopwatch_resume();
    return input_lost;
}
#else
int run_read_row(void) { return 1; }
#endif

#if !JOB_IS_TRACED
#define JOB_LAYERS 0
#define JOB_TENSORS 0
#endif

/* Each tensor's checksum or each layer's cycles, by the run's mode. The hooks' own cost is measured
   in a spare slot. */
static uint32_t trace[(JOB_TENSORS > JOB_LAYERS ? JOB_TENSORS : JOB_LAYERS) + 1];

#if JOB_IS_TRACED
static uint32_t hook_cycles;

__attribute__((noipa)) void JOB_BEGIN_LAYER(int slot) {
    if (run.mode == PROFILED) trace[slot] -= (uint32_t)stopwatch_read();
}

__attribute__((noipa)) void JOB_END_LAYER(int slot) {
    if (run.mode == PROFILED) trace[slot] += (uint32_t)stopwatch_read() - hook_cycles;
}

static void clear_trace(void) {
    hook_cycles = 0;
    stopwatch_start(0);
    for (int pass = 0; pass < 2; pass++) { /* The first warms the caches. */
        trace[JOB_LAYERS] = 0;
        JOB_BEGIN_LAYER(JOB_LAYERS);
        JOB_END_LAYER(JOB_LAYERS);
    }
    stopwatch_pause();
    hook_cycles = trace[JOB_LAYERS];
    for (size_t slot = 0; slot < COUNT(trace); slot++) trace[slot] = 0;
}
#else
static void clear_trace(void) {}
#endif

static void infer(void) {
    uint32_t *const sums = run.mode == CHECKSUMMED ? trace : NULL;
#ifdef JOB_ROW_SIZE
    struct call call = {.arguments = {arena, read_row_on_our_stack, NULL, sums}};
#else
    struct call call = {.arguments = {arena, JOB_STATE_SIZE ? (void *)state : sums, sums}};
    for (size_t index = 0; index < COUNT(inputs); index++) {
        fill(index, JOB_INPUT(arena, (int)index), 0, inputs[index].bytes);
    }
    if (input_lost) return;
#endif
    call.function = run.mode == TIMED ? (void (*)(void))JOB_RUN : (void (*)(void))JOB_RUN_TRACED;
    call.stack_top = firmware_model_stack_top;
    stopwatch_start(run.tick_limit);
    call_on_model_stack(&call);
    stopwatch_pause();
}

static uint32_t untouched_stack_words(void) {
    uint32_t words = 0;
    while (words < STACK_WORDS && firmware_model_stack[words] == STACK_PAINT) words++;
    return words;
}

static uint32_t broken_guards(void) {
    uint32_t broken = untouched_stack_words() < STACK_GUARD_WORDS ? STACK_GUARD_BROKEN : 0;
    for (size_t at = 0; at < sizeof guarded; at++) {
        if (guarded + at == arena) at += JOB_ARENA_SIZE;
        if (JOB_STATE_SIZE && guarded + at == state) at += JOB_STATE_SIZE;
        if (guarded[at] != rubbish(at)) broken |= ARENA_GUARD_BROKEN;
    }
    return broken;
}

static void paint(const uint8_t *start, size_t bytes) {
    for (size_t at = (size_t)(start - guarded); bytes--; at++) guarded[at] = rubbish(at);
}

static void take_steps(void) {
    clear_trace();
    for (size_t at = 0; at < STACK_WORDS; at++) firmware_model_stack[at] = STACK_PAINT;
    for (size_t index = 0; index < COUNT(output_crcs); index++) output_crcs[index] = 0;
    slowest_cycles = 0;
    if (run.first_step == 0) {
        paint(guarded, sizeof guarded);
        JOB_RESET(state);
    }
    for (steps_done = run.first_step; steps_done < run.first_step + run.steps; steps_done++) {
        if (steps_done) { /* The arena is free between steps, and a long sequence is no silence. */
            paint(arena, JOB_ARENA_SIZE);
            frame_heartbeat();
        }
        infer();
        if (input_lost) return;
        const uint64_t cycles = stopwatch_read();
        if (cycles > slowest_cycles) slowest_cycles = cycles;
        for (size_t index = 0; run.mode == TIMED && index < COUNT(output_bytes); index++) {
            const void *const output = JOB_OUTPUT(arena, (int)index);
            output_crcs[index] = crc32(output_crcs[index], output, output_bytes[index]);
        }
    }
}

void run_describe(void) {
    frame_add_word(JOB_ARENA_SIZE);
    frame_add_word(JOB_STATE_SIZE);
}

/* A request that starts with a reset can simply be carried out again. One that goes on from earlier
   steps is carried out once, and a repeat of it gets the same reply. */
void run_serve(struct frame *request) {
    for (size_t at = 0; at < sizeof run; at++) ((uint8_t *)&run)[at] = request->payload[at];
    sequence = request->sequence;
    data = request;
    input_lost = false;
    if (run.first_step == 0 || run.first_step == steps_done) take_steps();

    frame_begin(input_lost ? REJECT : RUN, sequence);
    if (input_lost) return;
    frame_add(&slowest_cycles, sizeof slowest_cycles);
    frame_add_word(4 * (STACK_WORDS - untouched_stack_words()));
    frame_add_word(steps_done == run.first_step + run.steps ? broken_guards() : STATE_LOST);
    if (run.mode == CHECKSUMMED) frame_add(trace, JOB_TENSORS * sizeof *trace);
    if (run.mode == PROFILED) frame_add(trace, JOB_LAYERS * sizeof *trace);
    for (size_t index = 0; run.mode == TIMED && index < COUNT(output_bytes); index++) {
        const void *const output = JOB_OUTPUT(arena, (int)index);
        frame_add_word(output_crcs[index]);
        frame_add_word(run.send_outputs ? output_bytes[index] : 0);
        if (run.send_outputs) frame_add(output, output_bytes[index]);
    }
}
