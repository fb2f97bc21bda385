format: 1
description: NUCLEO-F446RE, STM32F446RE
part: STM32F446RE
core: cortex-m4
fpu: fpv4-sp-d16
clock: 180MHz

flash: {origin: 0x08000000, size: 512k}
sram:                      # the first region holds the arena unless arena_region names another
  sram: {origin: 0x20000000, size: 128k}

serial: {port: USART2, tx: PA2, rx: PA3, af: 7, baud: 115200}
probe: {openocd: [board/st_nucleo_f4.cfg], board_ids: ["0777"], drive_label: F446RE}

# The chip, from RM0390. These change only with another STM32 family.
device_id: {address: 0xE0042000, value: 0x421}
gpio: {address: 0x40020000, enable: 0x40023830}
uarts:
  USART1: {kind: usart_sr, address: 0x40011000, enable: 0x40023844, bit: 4, bus: apb2}
  USART2: {kind: usart_sr, address: 0x40004400, enable: 0x40023840, bit: 17, bus: apb1}
  USART3: {kind: usart_sr, address: 0x40004800, enable: 0x40023840, bit: 18, bus: apb1}
  USART6: {kind: usart_sr, address: 0x40011400, enable: 0x40023844, bit: 5, bus: apb2}
startup: clock.c
clock_tree:
  oscillator: 16MHz
  max_clock: 180MHz
  pll_m: [2, 63]
  pll_input: [1MHz, 2MHz]
  pll_n: [50, 432]
  pll_vco: [100MHz, 432MHz]
  pll_dividers: [2, 4, 6, 8]
  max_ahb: 180MHz
  max_apb1: 45MHz
  max_apb2: 90MHz
  wait_state_every: 30MHz
timing:
  flash_line: 16
  prefetch: true
  code_cache: 1k
  data_cache: 128
