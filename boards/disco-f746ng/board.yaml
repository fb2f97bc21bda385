format: 1
description: 32F746GDISCOVERY, STM32F746NG
part: STM32F746NG
core: cortex-m7
fpu: fpv5-sp-d16
clock: 216MHz

flash: {origin: 0x08000000, size: 1M}
sram:                      # the first region holds the arena unless arena_region names another
  sram: {origin: 0x20000000, size: 320k}    # dtcm and sram1 together
  dtcm: {origin: 0x20000000, size: 64k}
  sram1: {origin: 0x20010000, size: 256k}   # with SRAM2, behind the data cache
external:                  # the start-up code does not map these, so only Renode runs them
  qspi: {kind: qspi, origin: 0x90000000, size: 16M, clock: 108MHz, lines: 4, dummy_cycles: 10}
  sdram: {kind: sdram, origin: 0xC0000000, size: 8M, clock: 108MHz, lines: 16, dummy_cycles: 6}

serial: {port: USART1, tx: PA9, rx: PB7, af: 7, baud: 115200}
probe: {openocd: [board/stm32f746g-disco.cfg], board_ids: ["0815"], drive_label: F746NG}

# The chip, from RM0385. These change only with another STM32 family.
device_id: {address: 0xE0042000, value: 0x449}
gpio: {address: 0x40020000, enable: 0x40023830}
uarts:
  USART1: {kind: usart, address: 0x40011000, enable: 0x40023844, bit: 4, bus: apb2}
  USART2: {kind: usart, address: 0x40004400, enable: 0x40023840, bit: 17, bus: apb1}
  USART3: {kind: usart, address: 0x40004800, enable: 0x40023840, bit: 18, bus: apb1}
  USART6: {kind: usart, address: 0x40011400, enable: 0x40023844, bit: 5, bus: apb2}
startup: ../nucleo-f446re/clock.c
clock_tree:
  oscillator: 16MHz
  max_clock: 216MHz
  pll_m: [2, 63]
  pll_input: [1MHz, 2MHz]
  pll_n: [50, 432]
  pll_vco: [100MHz, 432MHz]
  pll_dividers: [2, 4, 6, 8]
  max_ahb: 216MHz
  max_apb1: 54MHz
  max_apb2: 108MHz
  wait_state_every: 30MHz
timing:
  code_cache: 4k
  data_cache: 4k
  code_refill: 7
  constant_refill: 5
  sram_refill: 6
  dtcm: 64k
