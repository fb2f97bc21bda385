/* From reset to main: memory, the FPU and the caches. */
#include "firmware.h"

#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_CCSIDR REGISTER(0xE000ED80)
#define SCB_CSSELR REGISTER(0xE000ED84)
#define SCB_CPACR REGISTER(0xE000ED88)
#define SCB_ICIALLU REGISTER(0xE000EF50)
#define SCB_DCISW REGISTER(0xE000EF60)

#define SCB_CCR_DC FIELD(16, 1)
#define SCB_CCR_IC FIELD(17, 1)
#define SCB_CCSIDR_ASSOCIATIVITY FIELD(3, 10)
#define SCB_CCSIDR_NUMSETS FIELD(13, 15)
#define SCB_CPACR_CP10_CP11 FIELD(20, 4)

extern uint32_t firmware_vectors[], firmware_data_image[], firmware_data[], firmware_data_end[],
    firmware_bss[], firmware_bss_end[];

int main(void);

static void synchronise(void) { __asm volatile("dsb\n isb" ::: "memory"); }

/* A Cortex-M7's caches hold rubbish after reset. Its data cache has 4 ways of 32-byte lines. */
static void start_caches(void) {
    SCB_ICIALLU = 0;
    SCB_CSSELR = 0;
    synchronise();
    const uint32_t last_set = GET(SCB_CCSIDR, NUMSETS), last_way = GET(SCB_CCSIDR, ASSOCIATIVITY);
    for (uint32_t set = 0; set <= last_set; set++) {
        for (uint32_t way = 0; way <= last_way; way++) SCB_DCISW = way << 30 | set << 5;
    }
    synchronise();
    SCB_CCR |= SCB_CCR_IC | SCB_CCR_DC;
    synchronise();
}

void start_firmware(void) {
    SCB_VTOR = (uint32_t)firmware_vectors;
#ifdef __ARM_FP
    SET(SCB_CPACR, CP10_CP11, 15);
    synchronise();
#endif
    if (CORE_HAS_CACHES) start_caches();
    const uint32_t *source = firmware_data_image;
    for (uint32_t *word = firmware_data; word < firmware_data_end; word++) *word = *source++;
    for (uint32_t *word = firmware_bss; word < firmware_bss_end; word++) *word = 0;
    main();
}

/* For a board with no clock.c, no choice of supply, or no external memory. */
__attribute__((weak)) void board_start_supply(void) {}
__attribute__((weak)) void board_map_memories(void) {}
__attribute__((weak)) enum clock_status board_start_clock(void) { return CLOCK_OK; }
