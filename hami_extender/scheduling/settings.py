"""The flags that bear on a decision."""

from collections.abc import Mapping

from attrs import field, frozen

from hami_extender.model.policy import Policy


@frozen(kw_only=True)
class Settings:
    scheduler_name: str = ""
    overwrite_default_scheduler: bool = True
    policy: Policy = field(factory=Policy)
    node_selector: Mapping[str, str] = field(factory=dict)
    reservation_timeout: float = 30
