/* STM32L4+ clock set-up, from the 16 MHz internal oscillator (RM0432, sections 3, 5 and 6). */
#include "board.h"

#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021008)
#define RCC_PLLCFGR REGISTER(0x4002100C)
#define RCC_APB1ENR1 REGISTER(0x40021058)
#define PWR_CR2 REGISTER(0x40007004)
#define PWR_SR2 REGISTER(0x40007014)
#define PWR_CR5 REGISTER(0x40007080)
#define FLASH_ACR REGISTER(0x40022000)

#define RCC_CR_HSION FIELD(8, 1)
#define RCC_CR_HSIRDY FIELD(10, 1)
#define RCC_CR_PLLON FIELD(24, 1)
#define RCC_CR_PLLRDY FIELD(25, 1)
#define RCC_CFGR_SW FIELD(0, 2)
#define RCC_CFGR_SWS FIELD(2, 2)
#define RCC_CFGR_HPRE FIELD(4, 4)
#define RCC_CFGR_PPRE1 FIELD(8, 3)
#define RCC_CFGR_PPRE2 FIELD(11, 3)
#define RCC_PLLCFGR_PLLSRC FIELD(0, 2)
#define RCC_PLLCFGR_PLLM FIELD(4, 4)
#define RCC_PLLCFGR_PLLN FIELD(8, 7)
#define RCC_PLLCFGR_PLLREN FIELD(24, 1)
#define RCC_PLLCFGR_PLLR FIELD(25, 2)
#define RCC_APB1ENR1_PWREN FIELD(28, 1)
#define PWR_CR2_IOSV FIELD(9, 1)
#define PWR_SR2_VOSF FIELD(10, 1)
#define PWR_CR5_R1MODE FIELD(8, 1)
#define FLASH_ACR_LATENCY FIELD(0, 4)
#define FLASH_ACR_PRFTEN FIELD(8, 1)
#define FLASH_ACR_ICEN FIELD(9, 1)
#define FLASH_ACR_DCEN FIELD(10, 1)

enum { SYSTEM_FROM_HSI = 1, SYSTEM_FROM_PLL = 3, PLL_FROM_HSI = 2 };

enum clock_status board_start_clock(void) {
    const bool boost = CLOCK_HZ > 80000000;

    SET(RCC_APB1ENR1, PWREN, 1);
    SET(PWR_CR2, IOSV, 1); /* Port G is dead until its supply is declared valid. */
    SET(RCC_CFGR, PPRE1, APB_PRESCALER(APB1_DIVIDER));
    SET(RCC_CFGR, PPRE2, APB_PRESCALER(APB2_DIVIDER));

    SET(RCC_CR, HSION, 1);
    if (!AWAIT(RCC_CR, HSIRDY, 1)) return CLOCK_NO_OSCILLATOR;
    SET(RCC_CFGR, SW, SYSTEM_FROM_HSI);
    if (!AWAIT(RCC_CFGR, SWS, SYSTEM_FROM_HSI)) return CLOCK_NO_SWITCH;

    SET(PWR_CR5, R1MODE, !boost); /* Range 1 is the reset state. */
    if (!AWAIT(PWR_SR2, VOSF, 0)) return CLOCK_NO_VOLTAGE;

    SET(FLASH_ACR, PRFTEN, 1);
    SET(FLASH_ACR, ICEN, 1);
    SET(FLASH_ACR, DCEN, 1);
    SET(FLASH_ACR, LATENCY, FLASH_WAIT_STATES);
    if (!AWAIT(FLASH_ACR, LATENCY, FLASH_WAIT_STATES)) return CLOCK_NO_WAIT_STATES;

    SET(RCC_PLLCFGR, PLLSRC, PLL_FROM_HSI);
    SET(RCC_PLLCFGR, PLLM, PLL_M - 1);
    SET(RCC_PLLCFGR, PLLN, PLL_N);
    SET(RCC_PLLCFGR, PLLR, PLL_DIVIDER / 2 - 1);
    SET(RCC_CR, PLLON, 1);
    SET(RCC_PLLCFGR, PLLREN, 1);
    if (!AWAIT(RCC_CR, PLLRDY, 1)) return CLOCK_NO_PLL;

    /* The regulator needs a microsecond at half speed on the way past 80 MHz. */
    SET(RCC_CFGR, HPRE, AHB_PRESCALER(boost ? 2 : 1));
    SET(RCC_CFGR, SW, SYSTEM_FROM_PLL);
    const bool switched = AWAIT(RCC_CFGR, SWS, SYSTEM_FROM_PLL);
    for (volatile int spin = 0; spin < 100; spin++) {}
    SET(RCC_CFGR, HPRE, AHB_PRESCALER(1));
    return switched ? CLOCK_OK : CLOCK_NO_SWITCH;
}
