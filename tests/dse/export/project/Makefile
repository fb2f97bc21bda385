# A firmware project in the manner of STM32CubeMX's, with nothing of dse's but two exports.
CC = arm-none-eabi-gcc
CPU = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16
C_SOURCES = main.c startup.c
C_INCLUDES = -I.

all: build/firmware.elf

# The test writes this from the exports' READMEs.
include from_readme.mk

CFLAGS = $(CPU) -mthumb -Og -std=c11 -Wall -Wextra -Werror -ffunction-sections -fdata-sections \
    $(C_INCLUDES) -DVISION_OPTIONS='"options.h"' $(DEFINES)
OBJECTS = $(addprefix build/,$(notdir $(C_SOURCES:.c=.o)))
vpath %.c $(sort $(dir $(C_SOURCES)))

build/%.o: %.c | build
	$(CC) -c $(CFLAGS) $< -o $@

build/firmware.elf: $(OBJECTS)
	$(CC) $(CPU) -mthumb -nostartfiles --specs=nano.specs -T link.ld -Wl,--gc-sections $^ -o $@

build:
	mkdir $@
