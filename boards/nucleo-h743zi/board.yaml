format: 1
description: NUCLEO-H743ZI and ZI2, STM32H743ZI
part: STM32H743ZI
core: cortex-m7
fpu: fpv5-d16
clock: 400MHz
supply: ldo                # smps on a Nucleo H745 or H755. The wrong one locks the debugger out

flash: {origin: 0x08000000, size: 2M}
sram:                      # the first region holds the arena unless arena_region names another
  axi: {origin: 0x24000000, size: 512k}     # behind the data cache
  dtcm: {origin: 0x20000000, size: 128k}

serial: {port: USART3, tx: PD8, rx: PD9, af: 7, baud: 115200}
probe: {openocd: [board/st_nucleo_h743zi.cfg], board_ids: ["0813", "0836"], drive_label: H743ZI}

# The chip, from RM0433. These change only with another STM32 family.
device_id: {address: 0x5C001000, value: 0x450}
gpio: {address: 0x58020000, enable: 0x580244E0}
uarts:
  USART1: {kind: usart, address: 0x40011000, enable: 0x580244F0, bit: 4, bus: apb2}
  USART2: {kind: usart, address: 0x40004400, enable: 0x580244E8, bit: 17, bus: apb1}
  USART3: {kind: usart, address: 0x40004800, enable: 0x580244E8, bit: 18, bus: apb1}
  USART6: {kind: usart, address: 0x40011400, enable: 0x580244F0, bit: 5, bus: apb2}
startup: clock.c
clock_tree:                # the limits that every silicon revision meets at voltage scale 1
  oscillator: 64MHz
  max_clock: 400MHz
  pll_m: [1, 63]
  pll_input: [2MHz, 16MHz]
  pll_n: [4, 512]
  pll_vco: [192MHz, 836MHz]
  pll_dividers: [2, 4, 6, 8, 12, 16]
  max_ahb: 200MHz
  max_apb1: 100MHz
  max_apb2: 100MHz
  wait_state_every: 70MHz
timing:                    # the refills are an H7A3's
  code_cache: 16k
  data_cache: 16k
  code_refill: 10
  constant_refill: 6
  sram_refill: 4
  dtcm: 128k
