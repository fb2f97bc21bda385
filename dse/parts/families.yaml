# What ST's database, as modm-devices has it, lacks or has wrong. A part takes the first entry that
# one of `lines` starts its name with. Wait states are for the highest voltage.
#
#   wait_states   the top bus clock in MHz for 0, 1, 2, ... of them; the last is the bus's limit
#   timing        as in a board.yaml. Refills that are left out are those of the core's usual chip
#   evidence      the board on whose chip the timing model was compared with silicon
#   joins_ccm     the SRAM at 0x10000000 is also mapped behind the first one
#   memories      corrected sizes, by part. `sram` is that of the lowest run of SRAM
#   sources       `modm` is modm-devices, with which a test compares; a board's name, its board.yaml
#   assumed       what none of the sources says
families:
  - lines: [C0]
    clock: 48MHz
    wait_states: [24, 48]
    timing: {flash_line: 8}
    sources: [modm]
    assumed: The G0's flash line, and no cache.
  - lines: [F0]
    clock: 48MHz
    wait_states: [24, 48]
    timing: {flash_line: 4}
    sources: [modm, RM0091 chapter 3]
    assumed: Its Cortex-M0 is timed as an M0+.
  - lines: [G0]
    clock: 64MHz
    wait_states: [24, 48, 64]
    timing: {flash_line: 8}
    sources: [modm, RM0444 section 3.3.1]
    evidence: nucleo-g0b1re
  - lines: [L0]
    clock: 32MHz
    wait_states: [16, 32]
    timing: {flash_line: 4}
    sources: [modm, RM0377 section 3.3.1]
  - lines: [U0]
    clock: 56MHz
    wait_states: [24, 48, 56]
    timing: {flash_line: 8, code_cache: 1k}
    sources: [modm, "the datasheet's summary, as Zephyr's board pages quote it"]
    assumed: The G0's flash line.
  - lines: [WB0, WL3]
    clock: 64MHz
    wait_states: [32, 64]
    timing: {flash_line: 4, prefetch: false}
    sources: ["clock set-ups that STM32CubeMX wrote, for one wait state at 64 MHz"]
    assumed: The flash line, no prefetch, and no wait state up to 32 MHz.

  - &f1
    lines: [F100]
    clock: 24MHz
    wait_states: [24]
    timing: {flash_line: 8}
    sources: [modm]
    assumed: The flash line.
  - {<<: *f1, lines: [F101], clock: 36MHz, wait_states: [24, 48]}
  - {<<: *f1, lines: [F102], clock: 48MHz, wait_states: [24, 48]}
  - {<<: *f1, lines: [F1], clock: 72MHz, wait_states: [24, 48, 72]}
  - <<: *f1
    lines: [L1]
    clock: 32MHz
    wait_states: [16, 32]
    memories: {L100xB-A: {sram: 16k}}
    sources: [modm, "Embassy's stm32-data"]
  - lines: [F2]
    clock: 120MHz
    wait_states: [30, 60, 90, 120]
    timing: {flash_line: 16, code_cache: 1k, data_cache: 128}
    memories: {F205xB: {sram: 48k}, F205xC: {sram: 80k}}  # SRAM2 stays at 0x2001C000, past a gap
    sources: [modm, "Embassy's stm32-data"]
    assumed: The F4's flash line and caches.

  - lines: [F3]
    clock: 72MHz
    wait_states: [24, 48, 72]
    timing: {flash_line: 8, code_cache: 0, data_cache: 0}
    memories: {F303xB: {sram: 32k}}
    sources: [modm, "Zephyr's stm32f303Xb.dtsi"]
    assumed: The flash line, and no cache.
  - &f4
    lines: [F401]
    clock: 84MHz
    wait_states: [30, 60, 84]
    timing: {flash_line: 16, code_cache: 1k, data_cache: 128}
    sources: [modm, RM0090 section 3.2]
  - {<<: *f4, lines: [F410, F411, F412, F413, F423], clock: 100MHz, wait_states: [30, 60, 90, 100]}
  - {<<: *f4, lines: [F40, F41], clock: 168MHz, wait_states: [30, 60, 90, 120, 150, 168]}
  - {<<: *f4, lines: [F4], clock: 180MHz, wait_states: [30, 60, 90, 120, 150, 180]}
  - lines: [G4]
    clock: 170MHz
    wait_states: [34, 68, 102, 136, 170]
    timing: &l4_timing {flash_line: 8, code_cache: 1k, data_cache: 256}
    joins_ccm: true
    memories: {G414xB: {sram: 56k}, G414xC: {sram: 56k}}
    sources: [stm32g4xx_ll_utils.c, stm32g4xx_hal_flash.c, RM0440 section 2.4, stm32g414xx.h]
    assumed: >-
      The L4's data cache. A G414's CCM follows its 40k of SRAM1, as on the others. The header
      gives that CCM 20k, of which 16k are counted.
  - &l4_plus
    lines: [L4R, L4S]
    clock: 120MHz
    wait_states: [20, 40, 60, 80, 100, 120]
    timing: *l4_timing
    joins_ccm: true
    evidence: nucleo-l4r5zi
    sources: [nucleo-l4r5zi]
  - {<<: *l4_plus, lines: [L4P, L4Q], evidence: null, assumed: "All is the L4R5's."}
  - &l4
    lines: [L47, L48]
    clock: 80MHz
    wait_states: [16, 32, 48, 64, 80]
    timing: *l4_timing
    sources: [modm]
    assumed: The L4R5's flash line and caches.
  - <<: *l4
    lines: [L4]
    joins_ccm: true
    sources: [modm, "Zephyr's stm32l432Xc.dtsi"]
    assumed: The L4R5's flash line and caches. SRAM2 follows SRAM1 on all, as on the L432 and L4R5.
  - <<: *l4
    lines: [WB]
    clock: 64MHz
    wait_states: [18, 36, 54, 64]
    memories: {WB10xC: {sram: 12k}, WB15xC: {sram: 12k}}  # SRAM2 is shared with the radio's core
    sources: [modm, stm32wb15xx_flash_cm4.icf]
  - {<<: *l4, lines: [WL], clock: 48MHz, wait_states: [18, 36, 48]}

  - &u5
    lines: [U57, U58]
    clock: 160MHz
    wait_states: [32, 64, 96, 128, 160]
    timing: {flash_line: 16, code_cache: 8k}
    evidence: nucleo-u575zi
    sources: [modm, nucleo-u575zi]
  - {<<: *u5, lines: [U53, U54], evidence: null, assumed: "The U575's flash line and cache."}
  - <<: *u5
    lines: [U5]
    timing: {flash_line: 16, code_cache: 32k}
    evidence: null
    sources: [modm, "ST's training slides on the U5's DCACHE"]
  - lines: [U3]
    clock: 96MHz
    wait_states: [32, 64, 96]
    timing: {flash_line: 16, code_cache: 8k}
    sources: ["Zephyr's page on the nucleo_u385rg_q", "modm-devices for the wait states"]
    assumed: The U575's flash line.
  - lines: [L5]
    clock: 110MHz
    wait_states: [20, 40, 60, 80, 100, 110]
    timing: {flash_line: 16, code_cache: 8k}
    sources: ["modm-devices for the clock, and the wait states up to 80 MHz"]
    assumed: A wait state every 20 MHz above that too; the U575's flash line and cache.
  - lines: [H5]
    clock: 250MHz
    wait_states: [42, 84, 126, 168, 210, 250]
    timing: {flash_line: 16, code_cache: 8k}
    sources: [modm]
    assumed: The U575's flash line and cache.

  - &f7
    lines: [F74, F75]
    clock: 216MHz
    wait_states: [30, 60, 90, 120, 150, 180, 210, 216]
    timing: {code_cache: 4k, data_cache: 4k}
    memories: {F750x8: {flash: 64k}}
    evidence: disco-f746ng
    sources: [disco-f746ng, "Zephyr's stm32f750X8.dtsi"]
  - <<: *f7
    lines: [F72, F73]
    timing: {code_cache: 8k, data_cache: 8k}
    memories: {F730x8: {flash: 64k}}
    evidence: null
    sources: [disco-f746ng, RM0431 section 2.1, "Zephyr's stm32f730X8.dtsi"]
  - <<: *f7
    lines: [F7]
    timing: {code_cache: 16k, data_cache: 16k}
    memories: {}
    evidence: null
    sources: [disco-f746ng, "the datasheet's summary, as board pages quote it"]
  - lines: [H7A, H7B]
    clock: 280MHz
    wait_states: [42, 84, 126, 168, 210, 252, 280]
    timing: &h7_timing
      {code_cache: 16k, data_cache: 16k, code_refill: 10, constant_refill: 6, sram_refill: 4}
    evidence: nucleo-h7a3zi
    sources: [modm, nucleo-h7a3zi]
  - &h7
    lines: [H74, H75]
    clock: 480MHz
    wait_states: [70, 140, 210, 225, 240]
    timing: *h7_timing
    sources: [modm, "the datasheet's summary, as board pages quote it"]
    assumed: The H7A3's refills.
  - <<: *h7
    lines: [H72, H73]
    clock: 550MHz
    wait_states: [70, 140, 210, 275]
    timing: &h7_large_caches {<<: *h7_timing, code_cache: 32k, data_cache: 32k}
  - lines: [H7R, H7S]
    clock: 600MHz
    wait_states: [40, 80, 120, 160, 200, 240, 280, 300]
    timing: *h7_large_caches
    sources:
      - Zephyr's page on the nucleo_h7s3l8
      - the datasheet's summary, as board pages quote it
      - stm32h7rsxx_ll_utils.c for the wait states up to 240 MHz
    assumed: A wait state every 40 MHz above that too; the H7A3's refills.
