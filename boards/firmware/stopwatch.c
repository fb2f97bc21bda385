/* A 64-bit cycle count from the core's 32-bit counter. An M0+ has none, and takes a timer. */
#include "firmware.h"

#ifdef TIMER_ADDRESS /* After reset it counts up through all its bits, with no prescaler. */
#define COUNTER_CONTROL REGISTER(TIMER_ADDRESS + 0x00) /* TIMx_CR1 */
#define COUNTER REGISTER(TIMER_ADDRESS + 0x24)         /* TIMx_CNT */
#else
#define COUNTER_CONTROL REGISTER(0xE0001000) /* DWT_CTRL */
#define COUNTER REGISTER(0xE0001004)         /* DWT_CYCCNT */
#endif
#define DEMCR REGISTER(0xE000EDFC)
#define DWT_LAR REGISTER(0xE0001FB0)
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)

#define DEMCR_TRCENA FIELD(24, 1)
#define COUNTER_CONTROL_ENABLE FIELD(0, 1)
#define SYST_CSR_ENABLE FIELD(0, 1)
#define SYST_CSR_TICKINT FIELD(1, 1)
#define SYST_CSR_CLKSOURCE FIELD(2, 1)

#define DWT_UNLOCK_KEY 0xC5ACCE55u
/* The counter wraps early in every run, so that a mistake here cannot hide until a slow model. */
#define FIRST_COUNT 0xFFFFFF00u

static volatile uint64_t widened;
static volatile uint32_t ticks_left;

/* A debugger that detaches after flashing may switch tracing off, so this is done every time. */
static void unlock_counter(void) {
#ifdef TIMER_ADDRESS
    set_field(&REGISTER(TIMER_ENABLE), FIELD(TIMER_ENABLE_BIT, 1), 1);
#else
    SET(DEMCR, TRCENA, 1);
    if (CORE_HAS_CACHES) DWT_LAR = DWT_UNLOCK_KEY;
#endif
}

static uint64_t widen(void) { return widened += (uint32_t)(COUNTER - (uint32_t)widened); }

void stopwatch_start(uint32_t tick_limit) {
    unlock_counter();
    stopwatch_pause();
    COUNTER = FIRST_COUNT;
    widened = FIRST_COUNT;
    ticks_left = tick_limit;
    SYST_RVR = 0xFFFFFF;
    SYST_CVR = 0;
    stopwatch_resume();
}

void stopwatch_pause(void) {
    COUNTER_CONTROL &= ~COUNTER_CONTROL_ENABLE;
    SYST_CSR = SYST_CSR_CLKSOURCE;
}

void stopwatch_resume(void) {
    if (ticks_left) SYST_CSR = SYST_CSR_CLKSOURCE | SYST_CSR_TICKINT | SYST_CSR_ENABLE;
    COUNTER_CONTROL |= COUNTER_CONTROL_ENABLE;
}

uint64_t stopwatch_read(void) {
    __asm volatile("cpsid i" ::: "memory");
    const uint64_t count = widen();
    __asm volatile("cpsie i" ::: "memory");
    return count - FIRST_COUNT;
}

uint32_t stopwatch_free_running(void) {
    unlock_counter();
    COUNTER_CONTROL |= COUNTER_CONTROL_ENABLE;
    return COUNTER;
}

void stopwatch_tick(const uint32_t *exception_frame) {
    widen();
    if (--ticks_left == 0) report_fault(HANG, exception_frame);
    frame_heartbeat();
}
