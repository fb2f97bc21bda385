/* STM32G0 clock set-up, from the 16 MHz internal oscillator (RM0444, sections 3 and 5). The chip
   starts on that oscillator, in the voltage range that allows its top speed, with no bus divided. */
#include "board.h"

#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021008)
#define RCC_PLLCFGR REGISTER(0x4002100C)
#define RCC_APBENR1 REGISTER(0x4002103C)
#define FLASH_ACR REGISTER(0x40022000)

#define RCC_CR_PLLON FIELD(24, 1)
#define RCC_CR_PLLRDY FIELD(25, 1)
#define RCC_CFGR_SW FIELD(0, 3)
#define RCC_CFGR_SWS FIELD(3, 3)
#define RCC_PLLCFGR_PLLSRC FIELD(0, 2)
#define RCC_PLLCFGR_PLLM FIELD(4, 3)
#define RCC_PLLCFGR_PLLN FIELD(8, 7)
#define RCC_PLLCFGR_PLLREN FIELD(28, 1)
#define RCC_PLLCFGR_PLLR FIELD(29, 3)
#define RCC_APBENR1_DBGEN FIELD(27, 1)
#define FLASH_ACR_LATENCY FIELD(0, 3)
#define FLASH_ACR_PRFTEN FIELD(8, 1)
#define FLASH_ACR_ICEN FIELD(9, 1)

enum { SYSTEM_FROM_PLL = 2, PLL_FROM_HSI = 2 };

/* The chip's id is read next, from a peripheral that has a clock of its own. */
void board_start_supply(void) { SET(RCC_APBENR1, DBGEN, 1); }

enum clock_status board_start_clock(void) {
    SET(FLASH_ACR, PRFTEN, FLASH_PREFETCH);
    SET(FLASH_ACR, ICEN, 1);
    SET(FLASH_ACR, LATENCY, FLASH_WAIT_STATES);
    if (!AWAIT(FLASH_ACR, LATENCY, FLASH_WAIT_STATES)) return CLOCK_NO_WAIT_STATES;

    SET(RCC_PLLCFGR, PLLSRC, PLL_FROM_HSI);
    SET(RCC_PLLCFGR, PLLM, PLL_M - 1);
    SET(RCC_PLLCFGR, PLLN, PLL_N);
    SET(RCC_PLLCFGR, PLLR, PLL_DIVIDER - 1);
    SET(RCC_CR, PLLON, 1);
    SET(RCC_PLLCFGR, PLLREN, 1);
    if (!AWAIT(RCC_CR, PLLRDY, 1)) return CLOCK_NO_PLL;

    SET(RCC_CFGR, SW, SYSTEM_FROM_PLL);
    return AWAIT(RCC_CFGR, SWS, SYSTEM_FROM_PLL) ? CLOCK_OK : CLOCK_NO_SWITCH;
}
