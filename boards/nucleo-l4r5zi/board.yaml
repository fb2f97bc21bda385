format: 1
description: NUCLEO-L4R5ZI, STM32L4R5ZI
part: STM32L4R5ZI
core: cortex-m4
fpu: fpv4-sp-d16
clock: 120MHz

flash: {origin: 0x08000000, size: 2M}
sram:                      # the first region holds the arena unless arena_region names another
  sram: {origin: 0x20000000, size: 640k}

serial: {port: LPUART1, tx: PG7, rx: PG8, af: 8, baud: 115200}
probe:
  openocd: [board/st_nucleo_l4.cfg]
  # A chip that was blank at power-on has PEMPTY set, and starts ST's loader until it is cleared.
  after_flash: ["if {[read_memory 0x40022010 32 1] & 0x20000} {mww 0x40022010 0x20000}"]
  board_ids: ["0776"]
  drive_label: L4R5ZI

# The chip, from RM0432. These change only with another STM32 family.
device_id: {address: 0xE0042000, value: 0x470}
gpio: {address: 0x48000000, enable: 0x4002104C}
uarts:
  USART1: {kind: usart, address: 0x40013800, enable: 0x40021060, bit: 14, bus: apb2}
  USART2: {kind: usart, address: 0x40004400, enable: 0x40021058, bit: 17, bus: apb1}
  USART3: {kind: usart, address: 0x40004800, enable: 0x40021058, bit: 18, bus: apb1}
  LPUART1: {kind: lpuart, address: 0x40008000, enable: 0x4002105C, bit: 0, bus: apb1}
startup: clock.c
clock_tree:
  oscillator: 16MHz
  after_reset: 4MHz
  max_clock: 120MHz
  pll_m: [1, 16]
  pll_input: [4MHz, 8MHz]
  pll_n: [8, 127]
  pll_vco: [64MHz, 344MHz]
  pll_dividers: [2, 4, 6, 8]
  max_ahb: 120MHz
  max_apb1: 120MHz
  max_apb2: 120MHz
  wait_state_every: 20MHz
timing:
  flash_line: 8
  single_bank: false       # true if the option byte DBANK is cleared, which doubles a line
  prefetch: true
  code_cache: 1k
  data_cache: 256
