"""What other engines reach, as recorded on the ruler with GCC 12.2 and each one's best flags.

TinyEngine is commit 47bb283 at -Ofast -flto. TFLite Micro is 90b983c, with CMSIS-NN 99f736a, at
-O2 and with the smallest arena that works. ST's figures are from MLPerf Tiny v1.1 to v1.3.

TinyEngine's generator needed a fix for mcunet-detection and mlperf-vww, and for mcunet-vww1 below
80,024 bytes.
"""

from typing import NamedTuple

TINYENGINE, CMSIS_NN, TFLM, ST = "TinyEngine", "CMSIS-NN", "TFLite Micro", "ST"
PLUMERAI, BOSCH = "Plumerai", "Bosch"


class Peer(NamedTuple):
    engine: str
    cycles: int
    sram_bytes: int
    flash_bytes: int | None
    exact: bool = True
    """TinyEngine's faster builds requantise in float."""
    measured: bool = False
    """It was measured on a NUCLEO-L4R5ZI, with wait states, so its cycles do not compare with
    modelled ones.
    """


PEERS = {
    "mcunet-vww1": (
        Peer(TINYENGINE, 39_467_553, 94_432, 521_672, exact=False),
        Peer(TINYENGINE, 44_153_567, 81_984, 526_880, exact=False),
        Peer(TINYENGINE, 44_293_775, 64_392, 526_860, exact=False),
        Peer(TINYENGINE, 44_908_088, 61_304, 531_980, exact=False),
        Peer(TINYENGINE, 48_232_107, 94_432, 543_336),
        Peer(TINYENGINE, 51_232_803, 64_384, 550_104),
        Peer(TINYENGINE, 52_490_648, 61_216, 550_868),
        Peer(CMSIS_NN, 55_834_453, 221_028, 667_408),
    ),
    "mcunet-detection": (
        Peer(TINYENGINE, 62_568_010, 257_868, 223_124, exact=False),
        Peer(TINYENGINE, 82_596_714, 257_864, 239_716),
        Peer(CMSIS_NN, 84_388_511, 381_044, 339_472),
    ),
    "mcunetv2-large": (Peer(CMSIS_NN, 1_054_946_503, 2_603_364, 2_344_212),),
    "mlperf-vww": (
        Peer(TINYENGINE, 22_715_546, 61_052, 255_844, exact=False),
        Peer(TINYENGINE, 27_154_239, 61_056, 264_876),
        Peer(CMSIS_NN, 28_543_228, 102_124, 385_752),
        Peer(ST, 10_670_000, 58_624, None, measured=True),
    ),
    "mlperf-ic": (
        Peer(CMSIS_NN, 35_238_462, 56_412, 148_284),
        Peer(TFLM, 156_374_741, 55_632, 143_460),
        Peer(ST, 19_820_000, 56_672, None, measured=True),
    ),
    "mlperf-kws": (
        Peer(CMSIS_NN, 9_004_488, 24_236, 106_400),
        Peer(ST, 5_180_000, 22_272, None, measured=True),
    ),
    "mlperf-sww": (Peer(CMSIS_NN, 2_651_344, 17_792, 124_448),),
    "mlperf-ad": (
        Peer(CMSIS_NN, 713_689, 3_836, 304_072),
        Peer(ST, 631_000, 2_048, None, measured=True),
    ),
    "micro-speech": (Peer(CMSIS_NN, 2_021_058, 8_220, 62_132),),
    "person-detect": (Peer(CMSIS_NN, 26_959_614, 83_724, 343_416),),
}


class Published(NamedTuple):
    engine: str
    cycles: int


# The fewest cycles measured on each board in MLPerf Tiny v1.1 to v1.4: closed division, with no
# accelerator. Bosch keeps mlperf-ad's weights in SRAM.
PUBLISHED = {
    ("mlperf-kws", "nucleo-g0b1re"): Published(BOSCH, 30_370_000),
    ("mlperf-ic", "nucleo-g0b1re"): Published(BOSCH, 97_410_000),
    ("mlperf-vww", "nucleo-g0b1re"): Published(BOSCH, 90_520_000),
    ("mlperf-ad", "nucleo-g0b1re"): Published(BOSCH, 2_617_000),
    ("mlperf-kws", "nucleo-l4r5zi"): Published(ST, 5_180_000),
    ("mlperf-kws", "nucleo-u575zi"): Published(ST, 4_640_000),
    ("mlperf-kws", "nucleo-h7a3zi"): Published(ST, 3_170_000),
    ("mlperf-kws", "disco-f746ng"): Published(PLUMERAI, 3_830_000),
    ("mlperf-ic", "nucleo-l4r5zi"): Published(ST, 19_820_000),
    ("mlperf-ic", "nucleo-u575zi"): Published(PLUMERAI, 16_690_000),
    ("mlperf-ic", "nucleo-h7a3zi"): Published(ST, 11_440_000),
    ("mlperf-ic", "disco-f746ng"): Published(BOSCH, 13_300_000),
    ("mlperf-vww", "nucleo-l4r5zi"): Published(ST, 10_670_000),
    ("mlperf-vww", "nucleo-u575zi"): Published(ST, 9_480_000),
    ("mlperf-vww", "nucleo-h7a3zi"): Published(ST, 6_670_000),
    ("mlperf-vww", "disco-f746ng"): Published(PLUMERAI, 7_360_000),
    ("mlperf-ad", "nucleo-l4r5zi"): Published(PLUMERAI, 486_000),
    ("mlperf-ad", "nucleo-u575zi"): Published(BOSCH, 495_000),
    ("mlperf-ad", "nucleo-h7a3zi"): Published(BOSCH, 303_000),
    ("mlperf-ad", "disco-f746ng"): Published(BOSCH, 308_000),
}


def fastest(model: str) -> Peer | None:
    modelled = (peer for peer in PEERS.get(model, ()) if not peer.measured)
    return min(modelled, key=lambda peer: peer.cycles, default=None)


def smallest(model: str) -> Peer | None:
    return min(PEERS.get(model, ()), key=lambda peer: peer.sram_bytes, default=None)
