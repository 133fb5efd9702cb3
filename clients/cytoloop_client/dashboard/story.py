"""What the dashboard remembers of a run, in bounded memory."""

from collections import defaultdict, deque

from msgspec import Struct

from cytoloop_client.dashboard.lineage import Lineage
from cytoloop_client.dashboard.trails import Trails
from cytoloop_client.messages import Event
from cytoloop_client.replies import History

TRAIL_MEMORY = 2**27  # bytes, shared by all streams
MAX_EVENTS = 60
ROUTINE = ("appeared", "lost", "found", "ended")  # too common to list, unless the cell has a name


class Entry(Struct):
    sequence: int
    stream: str
    frame: int
    event: Event


class Story:
    """A run as read from the daemon's record, up to the sequence number `after`."""

    def __init__(self, run: str | None = None) -> None:
        self.run = run
        self.after = 0
        self.trails: defaultdict[str, Trails] = defaultdict(Trails)
        self.lineage = Lineage()
        self.events: deque[Entry] = deque(maxlen=MAX_EVENTS)  # newest first
        self.divisions = 0

    def add(self, page: History) -> None:
        for positions in page.positions:
            trails = self.trails[positions.stream]
            trails.add(positions, room=TRAIL_MEMORY // len(self.trails))
            self.lineage.add(positions)
            for event in positions.events:
                self.divisions += event.event == "divided"
                if event.label or event.event not in ROUTINE:
                    entry = Entry(positions.sequence, positions.stream, positions.frame, event)
                    self.events.appendleft(entry)
        self.after = page.after
