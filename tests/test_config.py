import pytest

from repro import config
from repro.errors import ConfigError

CLEAN = "timeout = 5\nfail = ['^TRAP']\nenv = ['A=1']\n[limits]\nuntracked_file = 2000000\n"


def load(folder, text):
    (folder / "repro.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return config.load(folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        "Timeout = '5'\nFAIL = '^TRAP'\n[Env]\nA = 1\n[Limits]\nuntracked-file = '2 mb'",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("timout = 5", "Did you mean 'timeout'"),
        ("[packages]\npyton = []", "Did you mean 'python'"),
        ("[limits]\ntimeout = 5", "at the top of the file"),
        ("debian = []", r"under \[packages\]"),
        ("network = true", "on the command line"),
        ("timeout = 'soon'", "timeout"),
        ("memory = 'lots'", "not a size"),
        ('fail = ["\\d"]', "single quotes"),
        ("to = 'a'\nTo = 'b'", "twice"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(tmp_path, text, saying):
    with pytest.raises(ConfigError, match=saying):
        load(tmp_path, text)


def test_paths_start_at_the_file_and_options_add_to_lists(tmp_path):
    load(tmp_path, "input = ['rom']\nbuild = 'a'")
    (tmp_path / "sim").mkdir()
    merged = config.load(tmp_path / "sim").with_options(input=["more"], build="b", timeout=None)
    assert merged.input == (str(tmp_path / "rom"), "more")
    assert merged.build == "b"
