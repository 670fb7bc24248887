"""Who has each role, among the host's accounts or an identity provider's."""

from epicd.config.documents.fields import Many, Section, Text


class RoleMembers(Section):
    users: Many[Text] = ()
    """User names or numeric ids."""
    groups: Many[Text] = ()
    """Group names or numeric ids."""


class Roles(Section):
    admin: RoleMembers = RoleMembers()
    """May do everything, and see personal fields."""
    operator: RoleMembers = RoleMembers()
    """May run agents, decide approvals and reviews, and pause."""
    viewer: RoleMembers = RoleMembers()
    """May read."""
