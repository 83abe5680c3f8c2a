from hypothesis import example, given, settings
from hypothesis import strategies as st

from perdure.core.plain import dump_plain, encode

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(PLAIN)
@example([1e21, 1e16, 1e15, 1e-5, 1e-7, -0.0, "\0\x7f\u2028/"])
@example({"past 64 bits": 2**64})
def test_both_ways_of_writing_json_agree(data):
    # Journal keys are hashes of these bytes. If a library changed them, a recorded call would be made again.
    assert dump_plain(data) == encode(data)
