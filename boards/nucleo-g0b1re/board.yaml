format: 1
description: NUCLEO-G0B1RE, STM32G0B1RE
part: STM32G0B1RE
core: cortex-m0plus
clock: 64MHz

flash: {origin: 0x08000000, size: 512k}
sram:                      # 128k if the option bytes turn the SRAM's parity check on
  sram: {origin: 0x20000000, size: 144k}

serial: {port: USART2, tx: PA2, rx: PA3, af: 1, baud: 115200}
probe:
  openocd: [board/st_nucleo_g0.cfg]
  # A chip that was blank at power-on has EMPTY set, and starts ST's loader until it is cleared.
  after_flash: ["mmw 0x40022000 0 0x10000"]
  drive_label: G0B1RE

# The chip, from RM0444. These change only with another STM32 family.
device_id: {address: 0x40015800, value: 0x467}
gpio: {address: 0x50000000, enable: 0x40021034}
timer: {address: 0x40000000, enable: 0x4002103C, bit: 0}   # TIM2
uarts:
  USART1: {kind: usart, address: 0x40013800, enable: 0x40021040, bit: 14}
  USART2: {kind: usart, address: 0x40004400, enable: 0x4002103C, bit: 17}
  USART3: {kind: usart, address: 0x40004800, enable: 0x4002103C, bit: 18}
  LPUART1: {kind: lpuart, address: 0x40008000, enable: 0x4002103C, bit: 20}
startup: clock.c
clock_tree:
  oscillator: 16MHz
  max_clock: 64MHz
  pll_m: [1, 8]
  pll_input: [4MHz, 16MHz]
  pll_n: [8, 86]
  pll_vco: [96MHz, 344MHz]
  pll_dividers: [2, 3, 4, 5, 6, 7, 8]
  max_ahb: 64MHz
  max_apb1: 64MHz
  max_apb2: 64MHz
  wait_state_every: 24MHz
timing:
  flash_line: 8
  prefetch: true
