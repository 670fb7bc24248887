"""Whatever the text, the two databases keep it, order it and match it alike."""

from hypothesis import given, settings
from hypothesis import strategies as st
from tests.store.values import in_postgres, in_sqlite, record, same

from epicd.domain.approvals import Pause
from epicd.domain.rates import Bucket
from epicd.domain.records import RecordQuery

_TRICKY = st.text("aAéÉß_%!\\*? ", max_size=4)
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


@settings(max_examples=100)
@given(tools=st.lists(_TRICKY, min_size=1, max_size=8), end=_TRICKY)
def test_a_pattern_finds_the_same_records(session, tools, end):
    def found(tables):
        with tables as tx:
            for seq, tool in enumerate(tools, 1):
                tx.records.add(record(seq, tool=tool))
            return [tx.records.between(0, 9, RecordQuery(tool=one)) for one in (f"{tools[0][:2]}*", f"*{end}", end)]

    same(found(in_postgres(session)), found(in_sqlite()))
