"""Whatever the text, the two databases keep it and order it alike."""

from hypothesis import given, settings
from hypothesis import strategies as st
from tests.store.values import in_postgres, in_sqlite

from epicd.domain.approvals import Pause
from epicd.domain.rates import Bucket

_ANY = st.text(st.sampled_from("\0\1\2aB") | st.characters(codec="utf-8"), max_size=6)


@settings(max_examples=60)
@given(names=st.lists(_ANY, max_size=8, unique=True), number=st.floats(allow_nan=False, allow_infinity=False))
def test_text_is_in_the_order_of_its_bytes_and_numbers_are_exact(session, names, number):
    for tables in (in_sqlite(), in_postgres(session)):
        with tables as tx:
            for name in names:
                tx.pauses.add(Pause(name, "ann", name, ""))
            assert tx.pauses.all() == [Pause(name, "ann", name, "") for name in sorted(names, key=str.encode)]
            tx.buckets.put("s", Bucket(number))
            assert tx.buckets.of("s").spent == number
