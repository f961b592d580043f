"""A log, the results files and the ending of a run, turned into a verdict and a signature."""

from repro.judge.compare import Parting, agree_so_far, first_parting
from repro.judge.disk import ends_on_a_full_disk
from repro.judge.edition import edition
from repro.judge.masking import fingerprint
from repro.judge.missing import missing_files
from repro.judge.project import check_rules
from repro.judge.rulebook import load_rules
from repro.judge.seeds import PrintedSeed, find_seed
from repro.judge.verdict import judge

__all__ = [
    "Parting",
    "PrintedSeed",
    "agree_so_far",
    "check_rules",
    "edition",
    "ends_on_a_full_disk",
    "find_seed",
    "fingerprint",
    "first_parting",
    "judge",
    "load_rules",
    "missing_files",
]
