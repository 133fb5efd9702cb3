"""What the dashboard remembers of a run, in bounded memory."""

from collections import defaultdict

from cytoloop_client.dashboard.events import EventLog
from cytoloop_client.dashboard.lineage import Lineage
from cytoloop_client.dashboard.stage_path import StagePath
from cytoloop_client.dashboard.trails import Trails
from cytoloop_client.replies import History

TRAIL_MEMORY = 2**27  # bytes, shared by all streams


class RunHistory:
    """A run as read from the daemon's record, up to sequence `after` and edit `edits_after`."""

    def __init__(self, run: str | None = None) -> None:
        self.run = run
        self.after = self.edits_after = 0
        self.trails: defaultdict[str, Trails] = defaultdict(Trails)
        self.stage_paths: defaultdict[str, StagePath] = defaultdict(StagePath)
        self.lineage = Lineage()
        self.log = EventLog()

    def add(self, page: History) -> None:
        for positions in page.positions:
            trails = self.trails[positions.stream]
            trails.add(positions, room=TRAIL_MEMORY // len(self.trails))
            self.stage_paths[positions.stream].add(positions)
            self.lineage.add(positions)
            self.log.add(positions)
        self.after, self.edits_after = page.after, page.edits_after or 0
