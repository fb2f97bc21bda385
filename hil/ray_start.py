"""`ray start`, which can also join a head on this machine's loopback.

The one setting that keeps Ray on the loopback also makes its command line refuse a second node.
Only the command line is told otherwise, so that the rest of Ray looks for no other address.
"""

from types import SimpleNamespace
from typing import Any

if __name__ == "__main__":
    from ray.scripts import scripts

    command_line: Any = scripts
    constants = vars(command_line.ray_constants) | {"ENABLE_RAY_CLUSTER": True}
    command_line.ray_constants = SimpleNamespace(**constants)
    command_line.main()
