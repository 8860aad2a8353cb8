"""Steps that mend any labelling, and split-and-merge.

Each step takes labels and gives new ones, so steps compose in any order. Integer labels keep their numbers, and -1
marks an outlier, which stays one. Labels of any other kind are first numbered in sorted order.
"""

from covey.repair.dissolving import dissolve_tiny
from covey.repair.numbering import match, renumber
from covey.repair.reshaping import merge_close, split_loose

__all__ = ["dissolve_tiny", "match", "merge_close", "renumber", "split_loose"]
