"""What a follower may do."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Lengths are in micrometres.

    Attributes:
        max_step: The longest move; half the field if None.
        travel: How far the stage may go from where following began.
        dead_band: The shortest move; 2% of the field if None.
        timeout: Seconds for which a lost cell, a late stage or a silent daemon is waited for.
        focus_step: The longest move of the focus drive.
        focus_travel: How far a stack's middle may go from that of the first, up or down.
        any_method: Steer by the papers' trackers too, though they never say `lost`.
    """

    max_step: float | None = None
    travel: float = 2000.0
    dead_band: float | None = None
    timeout: float = 10.0
    focus_step: float = 5.0
    focus_travel: float = 50.0
    any_method: bool = False

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name != "any_method" and value is not None and not value > 0:
                raise ValueError(f"{name.replace('_', ' ')} must be above 0, not {value}")
