format: 1
description: NUCLEO-H7A3ZI-Q, STM32H7A3ZI
part: STM32H7A3ZI
core: cortex-m7
fpu: fpv5-d16
clock: 280MHz
supply: smps               # as the board is wired, or ldo. The wrong one locks the debugger out

flash: {origin: 0x08000000, size: 2M}
sram:                      # the first region holds the arena unless arena_region names another
  axi: {origin: 0x24000000, size: 1024k}    # behind the data cache
  dtcm: {origin: 0x20000000, size: 128k}

serial: {port: USART3, tx: PD8, rx: PD9, af: 7, baud: 115200}
probe: {openocd: [openocd.cfg], board_ids: ["0860"], drive_label: H7A3ZI}

# The chip, from ST's headers. These change only with another STM32 family.
device_id: {address: 0x5C001000, value: 0x480}
gpio: {address: 0x58020000, enable: 0x58024540}
uarts:
  USART3: {kind: usart, address: 0x40004800, enable: 0x58024548, bit: 18, bus: apb1}
startup: ../nucleo-h743zi/clock.c
clock_tree:                # at voltage scale 0
  oscillator: 64MHz
  max_clock: 280MHz
  pll_m: [1, 63]
  pll_input: [2MHz, 16MHz]
  pll_n: [8, 420]
  pll_vco: [128MHz, 560MHz]
  pll_dividers: [2, 4, 6, 8, 12, 16]
  max_ahb: 280MHz
  max_apb1: 140MHz
  max_apb2: 140MHz
  wait_state_every: 42MHz
timing:
  code_cache: 16k
  data_cache: 16k
  code_refill: 10
  constant_refill: 6
  sram_refill: 4
  dtcm: 128k
