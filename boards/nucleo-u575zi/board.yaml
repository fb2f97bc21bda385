format: 1
description: NUCLEO-U575ZI-Q, STM32U575ZI, with TrustZone off as shipped
part: STM32U575ZI
core: cortex-m33
fpu: fpv5-sp-d16
clock: 160MHz

flash: {origin: 0x08000000, size: 2M}
sram:                      # the first region holds the arena unless arena_region names another
  sram: {origin: 0x20000000, size: 768k}

serial: {port: USART1, tx: PA9, rx: PA10, af: 7, baud: 115200}
probe: {openocd: [openocd.cfg], board_ids: ["0886"], drive_label: U575ZI}

# The chip, from ST's headers. These change only with another STM32 family.
device_id: {address: 0xE0044000, value: 0x482}
gpio: {address: 0x42020000, enable: 0x46020C8C}
uarts:
  USART1: {kind: usart, address: 0x40013800, enable: 0x46020CA4, bit: 14, bus: apb2}
startup: clock.c
clock_tree:                # in voltage range 1
  oscillator: 16MHz
  after_reset: 4MHz
  max_clock: 160MHz
  pll_m: [1, 16]
  pll_input: [4MHz, 16MHz]
  pll_n: [4, 512]
  pll_vco: [128MHz, 344MHz]
  pll_dividers: [2, 4, 6, 8, 12, 16]
  max_ahb: 160MHz
  max_apb1: 160MHz
  max_apb2: 160MHz
  wait_state_every: 32MHz
timing:
  flash_line: 16
  prefetch: true
  code_cache: 8k           # ICACHE, which holds constants too
  code_refill: 1
  constant_refill: 1
