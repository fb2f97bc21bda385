void feed_watchdog(void);

#define VISION_YIELD() feed_watchdog()
#define VISION_WEIGHTS_SECTION __attribute__((section(".external_flash")))
#define VISION_CODE_SECTION __attribute__((section(".fast_code")))
