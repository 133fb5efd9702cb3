"""Who may drive each stage. The daemon moves nothing; it only keeps followers apart."""

import time

MAX_STAGES = 64


class Leases:
    def __init__(self) -> None:
        self._held: dict[str, tuple[str, float]] = {}

    def holders(self) -> dict[str, str]:
        now = time.monotonic()
        self._held = {stage: lease for stage, lease in self._held.items() if lease[1] > now}
        return {stage: holder for stage, (holder, _) in self._held.items()}

    def take(self, stage: str, holder: str, seconds: float) -> None:
        holders = self.holders()
        if holders.get(stage, holder) != holder:
            raise ValueError(f"{holders[stage]} is already driving {stage!r}; stop it first")
        if stage not in holders and len(holders) >= MAX_STAGES:
            raise ValueError(f"no more than {MAX_STAGES} stages can be leased")
        self._held[stage] = holder, time.monotonic() + seconds
