from hypothesis import given
from hypothesis import strategies as st

from setonce._policy.marks import promises, with_promise, without_promise


@given(st.text("a []\n"), st.text("b[] ", min_size=1))
def test_a_sentence_comes_out_as_it_went_in(description, promise):
    described = with_promise(description, promise)
    assert without_promise(described) == description
    assert without_promise(f"{described} Added later.") == f"{description} Added later."
    assert len(list(promises(described))) == 1
