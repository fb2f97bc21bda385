# Register facts from sources that we did not write. A register is [address, {field: bits}], where
# bits is one bit's position, or [position, width], or [position] if the source gives no width.

# ST's stm32g0b1xx.h, and for FLASH_ACR's fields Zephyr's header for the G0.
nucleo-g0b1re:
  RCC_CR: [0x40021000, {PLLON: 24, PLLRDY: 25}]
  RCC_CFGR: [0x40021008, {SW: [0, 3], SWS: [3, 3]}]
  RCC_PLLCFGR: [0x4002100C, {PLLSRC: [0, 2], PLLM: [4, 3], PLLN: [8, 7], PLLREN: 28, PLLR: [29, 3]}]
  RCC_IOPENR: [0x40021034, {GPIOAEN: 0, GPIOFEN: 5}]
  RCC_APBENR1: [0x4002103C, {TIM2EN: 0, USART2EN: 17, USART3EN: 18, LPUART1EN: 20, DBGEN: 27}]
  RCC_APBENR2: [0x40021040, {USART1EN: 14}]
  FLASH_ACR: [0x40022000, {LATENCY: [0, 3], PRFTEN: 8, ICEN: 9}]
  DBGMCU_IDCODE: [0x40015800, {}]
  GPIOA: [0x50000000, {}]
  TIM2: [0x40000000, {}]
  USART1: [0x40013800, {}]
  USART2: [0x40004400, {}]
  USART3: [0x40004800, {}]
  LPUART1: [0x40008000, {}]

# ST's STM32F446x.svd, as cmsis-svd 0.4 ships it.
nucleo-f446re:
  RCC_CR: [0x40023800, {PLLON: 24, PLLRDY: 25}]
  RCC_PLLCFGR: [0x40023804, {PLLM: [0, 6], PLLN: [6, 9], PLLP: [16, 2], PLLSRC: 22, PLLQ: [24, 4]}]
  RCC_CFGR: [0x40023808, {SW: [0, 2], SWS: [2, 2], PPRE1: [10, 3], PPRE2: [13, 3]}]
  RCC_AHB1ENR: [0x40023830, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_APB1ENR: [0x40023840, {USART2EN: 17, USART3EN: 18, PWREN: 28}]
  RCC_APB2ENR: [0x40023844, {USART1EN: 4, USART6EN: 5}]
  PWR_CR: [0x40007000, {VOS: [14, 2], ODEN: 16, ODSWEN: 17}]
  PWR_CSR: [0x40007004, {VOSRDY: 14, ODRDY: 16, ODSWRDY: 17}]
  # The SVD gives LATENCY three bits. We write four, and no value above 7.
  FLASH_ACR: [0x40023C00, {LATENCY: [0], PRFTEN: 8, ICEN: 9, DCEN: 10}]
  DBGMCU_IDCODE: [0xE0042000, {}]
  GPIOA: [0x40020000, {}]
  USART1: [0x40011000, {}]
  USART2: [0x40004400, {}]
  USART3: [0x40004800, {}]
  USART6: [0x40011400, {}]

# ST's STM32L4x6.svd, likewise. The L4R5 adds PWR_CR5, which is from copies of ST's CMSIS headers,
# and a fourth bit to PLLM and LATENCY, which none of our values sets.
nucleo-l4r5zi:
  RCC_CR: [0x40021000, {HSION: 8, HSIRDY: 10, PLLON: 24, PLLRDY: 25}]
  RCC_CFGR: [0x40021008, {SW: [0, 2], SWS: [2, 2], HPRE: [4, 4], PPRE1: [8, 3], PPRE2: [11, 3]}]
  RCC_PLLCFGR: [0x4002100C, {PLLSRC: [0, 2], PLLM: [4], PLLN: [8, 7], PLLREN: 24, PLLR: [25, 2]}]
  RCC_AHB2ENR: [0x4002104C, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_APB1ENR1: [0x40021058, {USART2EN: 17, USART3EN: 18, PWREN: 28}]
  RCC_APB1ENR2: [0x4002105C, {LPUART1EN: 0}]
  RCC_APB2ENR: [0x40021060, {USART1EN: 14}]
  PWR_CR2: [0x40007004, {IOSV: 9}]
  PWR_SR2: [0x40007014, {VOSF: 10}]
  PWR_CR5: [0x40007080, {R1MODE: 8}]
  FLASH_ACR: [0x40022000, {LATENCY: [0], PRFTEN: 8, ICEN: 9, DCEN: 10}]
  DBGMCU_IDCODE: [0xE0042000, {}]
  GPIOA: [0x48000000, {}]
  USART1: [0x40013800, {}]
  USART2: [0x40004400, {}]
  USART3: [0x40004800, {}]
  LPUART1: [0x40008000, {}]

# libopencm3's stm32/f7/rcc.h and pwr.h, whose PWR_CR1 and PWR_CSR1 have the F4's names here.
# Base addresses from Renode's stm32f746.repl; FLASH and DBGMCU from OpenOCD's stm32f7x.cfg.
disco-f746ng:
  RCC_CR: [0x40023800, {PLLON: 24, PLLRDY: 25}]
  RCC_PLLCFGR: [0x40023804, {PLLM: [0, 6], PLLN: [6, 9], PLLP: [16, 2], PLLSRC: 22, PLLQ: [24, 4]}]
  RCC_CFGR: [0x40023808, {SW: [0, 2], SWS: [2, 2], PPRE1: [10, 3], PPRE2: [13, 3]}]
  RCC_AHB1ENR: [0x40023830, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_APB1ENR: [0x40023840, {USART2EN: 17, USART3EN: 18, PWREN: 28}]
  RCC_APB2ENR: [0x40023844, {USART1EN: 4, USART6EN: 5}]
  PWR_CR: [0x40007000, {VOS: [14, 2], ODEN: 16, ODSWEN: 17}]
  PWR_CSR: [0x40007004, {VOSRDY: 14, ODRDY: 16, ODSWRDY: 17}]
  FLASH_ACR: [0x40023C00, {LATENCY: [0]}]
  DBGMCU_IDCODE: [0xE0042000, {}]
  GPIOA: [0x40020000, {}]
  USART1: [0x40011000, {}]
  USART2: [0x40004400, {}]
  USART3: [0x40004800, {}]
  USART6: [0x40011400, {}]

# libopencm3's stm32/h7/rcc.h, pwr.h, flash.h and memorymap.h. DBGMCU is from OpenOCD's
# stm32h7x.cfg; REV_ID and AXI_TARG7_FN_MOD from copies of ST's SystemInit.
# The SMPS's fields are those of its relatives, from ST's CMSIS headers.
nucleo-h743zi: &h7
  RCC_CR: [0x58024400, {PLL1ON: 24, PLL1RDY: 25}]
  RCC_CFGR: [0x58024410, {SW: [0, 3], SWS: [3, 3]}]
  RCC_D1CFGR: [0x58024418, {HPRE: [0, 4], D1PPRE: [4, 3]}]
  RCC_D2CFGR: [0x5802441C, {D2PPRE1: [4, 3], D2PPRE2: [8, 3]}]
  RCC_D3CFGR: [0x58024420, {D3PPRE: [4, 3]}]
  RCC_PLLCKSELR: [0x58024428, {PLLSRC: [0, 2], DIVM1: [4, 6]}]
  RCC_PLLCFGR: [0x5802442C, {PLL1VCOSEL: 1, PLL1RGE: [2, 2], DIVP1EN: 16, DIVQ1EN: 17, DIVR1EN: 18}]
  RCC_PLL1DIVR: [0x58024430, {N1: [0], P1: [9, 7]}]
  RCC_AHB4ENR: [0x580244E0, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_APB1LENR: [0x580244E8, {USART2EN: 17, USART3EN: 18}]
  RCC_APB2ENR: [0x580244F0, {USART1EN: 4, USART6EN: 5}]
  PWR_CSR1: [0x58024804, {ACTVOSRDY: 13}]
  PWR_CR3: [0x5802480C, {BYPASS: 0, LDOEN: 1, SMPSEN: 2, SMPSEXTHP: 3, SMPSLEVEL: [4, 2]}]
  PWR_D3CR: [0x58024818, {VOSRDY: 13, VOS: [14, 2]}]
  FLASH_ACR: [0x52002000, {LATENCY: [0], WRHIGHFREQ: [4, 2]}]
  DBGMCU_IDCODE: [0x5C001000, {REV_ID: [16, 16]}]
  AXI_TARG7_FN_MOD: [0x51008108, {READ_ISS_OVERRIDE: 0}]
  GPIOA: [0x58020000, {}]
  USART1: [0x40011000, {}]
  USART2: [0x40004400, {}]
  USART3: [0x40004800, {}]
  USART6: [0x40011400, {}]

# ST's CMSIS header for the H7A3, which has the H743's clock and power registers under other names.
nucleo-h7a3zi:
  <<: *h7
  RCC_AHB4ENR: [0x58024540, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_APB1LENR: [0x58024548, {USART3EN: 18}]

# ST's CMSIS header for the U575, without the prefix PLL1 on fields.
nucleo-u575zi:
  RCC_CR: [0x46020C00, {HSION: 8, HSIRDY: 10, PLL1ON: 24, PLL1RDY: 25}]
  RCC_CFGR1: [0x46020C1C, {SW: [0, 2], SWS: [2, 2]}]
  RCC_CFGR2: [0x46020C20, {HPRE: [0, 4], PPRE1: [4, 3], PPRE2: [8, 3]}]
  RCC_PLL1CFGR: [0x46020C28, {SRC: [0, 2], RGE: [2, 2], M: [8, 4], MBOOST: [12, 4], REN: 18}]
  RCC_PLL1DIVR: [0x46020C34, {N: [0, 9], R: [24, 7]}]
  RCC_AHB2ENR1: [0x46020C8C, {GPIOAEN: 0, GPIOGEN: 6}]
  RCC_AHB3ENR: [0x46020C94, {PWREN: 2}]
  RCC_APB2ENR: [0x46020CA4, {USART1EN: 14}]
  PWR_VOSR: [0x4602080C, {BOOSTRDY: 14, VOSRDY: 15, VOS: [16, 2], BOOSTEN: 18}]
  FLASH_ACR: [0x40022000, {LATENCY: [0, 4], PRFTEN: 8}]
  ICACHE_CR: [0x40030400, {EN: 0}]
  ICACHE_SR: [0x40030404, {BUSYF: 0}]
  DBGMCU_IDCODE: [0xE0044000, {}]
  GPIOA: [0x42020000, {}]
  USART1: [0x40013800, {}]

# Offsets within a serial port, from the two SVD files. USART_STATUS is their SR or ISR.
usart_sr:
  USART_STATUS: [0x00, {RXNE: 5, TXE: 7}]
  USART_RDR: [0x04, {}]
  USART_TDR: [0x04, {}]
  USART_BRR: [0x08, {}]
  USART_CR1: [0x0C, {RE: 2, TE: 3, UE: 13}]
usart:
  USART_CR1: [0x00, {UE: 0, RE: 2, TE: 3}]
  USART_CR3: [0x08, {OVRDIS: 12}]
  USART_BRR: [0x0C, {}]
  USART_STATUS: [0x1C, {RXNE: 5, TXE: 7}]
  USART_RDR: [0x24, {}]
  USART_TDR: [0x28, {}]
