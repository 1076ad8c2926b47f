"""The README and the manual, taken apart so that the tests can run what they show."""

from .pages import PAGES, ROOT, Block, Page, block_starting
from .plan import (BLOCKS, COMMANDS, FIRST_LAB, FIRST_SWITCH, Elsewhere, Live, NotRun, Slow, commands_to_run, furnish,
                   treatment_of)

__all__ = ["BLOCKS", "COMMANDS", "FIRST_LAB", "FIRST_SWITCH", "PAGES", "ROOT", "Block", "Elsewhere", "Live", "NotRun",
           "Page", "Slow", "block_starting", "commands_to_run", "furnish", "treatment_of"]
