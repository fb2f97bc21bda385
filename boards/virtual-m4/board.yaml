format: 1
description: Renode only, for models that fit no chip
core: cortex-m4
fpu: fpv4-sp-d16
clock: 120MHz

flash: {origin: 0x08000000, size: 16M}
sram:
  sram: {origin: 0x20000000, size: 16M}

serial: {port: USART2}
uarts:
  USART2: {kind: usart, address: 0x40004400}
