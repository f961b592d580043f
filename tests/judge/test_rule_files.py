from msgspec.structs import asdict

from repro.judge import load_rules
from repro.judge.patterns import built_in


def test_every_pattern_compiles_though_most_are_compiled_late():
    for file in load_rules().files:
        for source in (*file.missing, *file.missing_module):
            assert built_in(source).groups == 1, source
        for source in (*file.innocent, *file.terminated, *file.seed_notice):
            built_in(source)
        for entry in (*file.rule, *file.noise, *file.seed, *file.seed_property, *file.pin):
            for key, source in asdict(entry).items():
                if isinstance(source, str) and key != "to":
                    built_in(source)
