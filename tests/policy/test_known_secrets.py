from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from epicd.policy.known_secrets import StandIns, TextIndex, restore

TEXT = st.text('ab1"\\ é', max_size=12)


@given(st.lists(TEXT | st.integers(0, 20), max_size=5), st.lists(TEXT | st.integers(0, 20)))
def test_restoring_gives_back_what_was_hidden_from_only_the_first_stand_ins(secrets, value):
    known = StandIns()
    stored = {name: known.values[name] for name in map(known.add, secrets)}
    assert restore(known.hide(value), StandIns(stored).values) == value


def test_the_index_finds_each_of_many_texts():
    index = TextIndex([*(f"word{n}x" for n in range(5000)), "ab"])
    text = "word7x, ab, word4999x, word5000x"
    assert sorted(text[start:end] for start, end in index.spans(text)) == ["ab", "word4999x", "word7x"]


def test_another_thread_may_hide_while_secrets_are_added():
    known = StandIns.of(["first-secret"])
    with ThreadPoolExecutor(1) as pool:
        hidden = pool.map(known.hide, ["the first-secret " * 50] * 200)
        for n in range(5000):
            known.add(f"secret-{n}")
        assert not any("first-secret" in one for one in hidden)


def test_a_secret_that_is_a_word_is_not_replaced_inside_a_word_an_address_or_a_key():
    known = StandIns.of(["1", "network"])
    text = '{"network": "networking at 192.0.2.1 and 1.5"}'
    assert known.hide_in_document(text) == text
    assert "network" not in known.hide_in_document('["a\\nnetwork."]')


def test_any_other_secret_is_replaced_in_a_key_too():
    assert "Sl0e-gin" not in StandIns.of(["Sl0e-gin"]).hide_in_document('{"Sl0e-gin": "u1"}')
