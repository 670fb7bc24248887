import pytest
from hypothesis import given
from hypothesis import strategies as st

from epicd.domain.entities import EntityMention, kind_of_field
from epicd.knowledge.entities import resolve


@pytest.mark.parametrize(
    ("kind", "groups"),
    [
        ("address", [["2001:DB8::1", "2001:db8:0:0:0:0:0:1"], ["192.0.2.1", "::ffff:192.0.2.1", "192[.]0[.]2[.]1"]]),
        ("address", [["192.0.2.1"], ["192.0.2.10"]]),
        ("host", [["WEB-01", "web-01.corp.example.", "CORP\\WEB-01$"], ["web-010"]]),
        ("host", [["web"], ["web.eu.example", "WEB.EU.example"], ["web.us.example"]]),
        ("user", [["ann", "CORP\\Ann", "CORP\\\\ann", "Ann@example.com"], ["anna"]]),
        ("user", [["ann"], ["CORP\\ann", "ann@corp.example"], ["ann@other.example"], ["LAB\\ann"]]),
        ("hash", [["AB" * 16, "ab" * 16], ["ab" * 20]]),
    ],
)
def test_which_names_are_one(kind, groups):
    found = resolve(EntityMention(kind, name) for group in groups for name in group)
    assert sorted(sorted(one.names) for one in found) == sorted(map(sorted, groups))


@given(
    st.lists(
        st.builds(
            EntityMention, st.sampled_from(["host", "user"]), st.text("aB.@\\$", max_size=5), st.sampled_from("xy")
        )
    ),
    st.randoms(),
)
def test_each_name_is_in_one_entity_whatever_the_order(mentions, chance):
    found = resolve(mentions)
    assert sorted((one.kind, name) for one in found for name in one.names) == sorted(
        {(m.kind, m.text) for m in mentions}
    )
    assert resolve(chance.sample(mentions, len(mentions))) == found


def test_fields_are_known_by_their_last_word():
    fields = "computerDnsName src_ip IPAddress email_address sha256 userPrincipalName device_id user_agent mac_address"
    assert [*map(kind_of_field, fields.split())] == ["host", "address", "address", "user", "hash", "user", *[None] * 3]
