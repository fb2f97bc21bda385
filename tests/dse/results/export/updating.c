/* Firmware that knows no model. It opens each slot in turn, and runs what it may. */
#include <string.h>

#include "model_loader.h"
#include "slots.h"

volatile uint32_t done, statuses[SLOT_COUNT], right[SLOT_COUNT], ids[SLOT_COUNT], stack_used[SLOT_COUNT];
static _Alignas(8) uint8_t arena[16384], state[1024];
extern uint32_t stack_top[];

enum { STACK_BYTES = 1024, PAINT = 0x5AA5C33C };

static int copy_row(void *context, int row, void *to)
{
    const struct slot *slot = context;
    const uint32_t bytes = ((const struct model_image *)slot->at)->row_bytes;
    memcpy(to, slot->input + (uint32_t)row * bytes, bytes);
    return 0;
}

static void try_slot(int index)
{
    const struct slot *slot = &slots[index];
    const struct model_image_room room = {sizeof arena, sizeof state, STACK_BYTES};
    const struct model_image *image;
    statuses[index] = model_image_open(&image, slot->at, slot->bytes, &room);

    /* A careless caller goes on whatever the status. */
    model_image_reset(image, state);
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= STACK_BYTES / 4; ++word)
        top[-word] = PAINT;
    for (int step = 0; step < slot->steps; ++step) {
        void *input = model_image_input(image, arena, 0);
        if (input)
            memcpy(input, slot->input, model_image_input_tensor(image, 0)->elements);
        if (model_image_run(image, arena, state, copy_row, (void *)slot) != 0)
            return;
    }
    for (int word = 1; word <= STACK_BYTES / 4; ++word)
        stack_used[index] = top[-word] == PAINT ? stack_used[index] : 4u * (uint32_t)word;
    ids[index] = image->id;
    right[index] = !memcmp(model_image_output(image, arena, 0), slot->expected, model_image_output_tensor(image, 0)->elements);
}

int main(void)
{
    for (int index = 0; index < SLOT_COUNT; ++index)
        try_slot(index);
    done = 1;
    return 0;
}
