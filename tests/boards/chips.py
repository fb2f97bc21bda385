"""What others say of the chips."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from modm_devices.parser import DeviceParser

from dse_base.yaml_file import read_yaml

REGISTERS = read_yaml(Path(__file__).with_name("registers.yaml"))
PARTS = {
    "nucleo-g0b1re": ("stm32g0-b1_c1", "stm32g0b1ret6"),
    "nucleo-f446re": ("stm32f4-46", "stm32f446ret6"),
    "nucleo-l4r5zi": ("stm32l4-r5_r7_r9", "stm32l4r5zit6"),
    "disco-f746ng": ("stm32f7-45_46_50_56", "stm32f746ngh6"),
    "nucleo-h743zi": ("stm32h7-42_43_50_53", "stm32h743zit6"),
    "nucleo-u575zi": ("stm32u5-75_85", "stm32u575zit6q"),
    "nucleo-h7a3zi": ("stm32h7-a3_b0_b3-q", "stm32h7a3zit6q"),
}


@cache
def device(board_name):
    """From modm-devices, which is generated from ST's CubeMX database and headers."""
    family, part = PARTS[board_name]
    path = files("modm_devices") / f"resources/devices/stm32/{family}.xml"
    return next(d for d in DeviceParser().parse(str(path)).get_devices() if d.partname == part)
