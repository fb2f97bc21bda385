/* Links the exported library alone, to weigh it. */
SECTIONS {
    .text 0x08000000 : { *(.text .text.*) *(.rodata .rodata.*) *(.ARM.extab*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data 0x20000000 : { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
    .outside 0x90000000 : { *(.*_in_*) }
}
