from hypothesis import given, settings
from hypothesis import strategies as st

from repro.runner.masking import Masker

words = st.text("abc", min_size=1, max_size=6)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.lists(words, min_size=1, max_size=3), st.lists(st.text("abc", max_size=5)))
def test_where_the_chunks_end_makes_no_difference(values, chunks):
    secrets = {f"S{n}": value.upper() for n, value in enumerate(values)}
    raw = [chunk.upper().encode() for chunk in chunks]
    masked = b"".join(Masker(secrets).masked(raw))
    assert masked == Masker(secrets).feed(b"".join(raw), last=True)
    assert not any(value.encode() in masked for value in secrets.values())


def test_only_what_could_start_a_secret_is_held_back():
    assert Masker({"S": "hunter2"}).feed(b"live line\nhun") == b"live line\n"


def test_a_secret_is_masked_as_xml_and_json_spell_it():
    masked = Masker({"S": 'a&b"c'}).feed(b'a&amp;b&quot;c a&b\\"c', last=True)
    assert masked == b"[secret S] [secret S]"
