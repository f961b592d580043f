"""The program `repro`."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and no garbage, and searching them for some again and again is slow.
    gc.set_threshold(200_000)
    from repro import cli

    try:
        cli.main()
    finally:
        # Python would now free every module's objects one by one, for a tenth of a short command.
        # But pyslang, which only long commands load, reports each that is not freed as a leak.
        if "pyslang" not in sys.modules:
            gc.freeze()


if __name__ == "__main__":
    main()
