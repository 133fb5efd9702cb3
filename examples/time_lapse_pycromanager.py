"""A three-day, multi-position time-lapse under pycromanager that follows a cell at each position.

Start Micro-Manager and `cytoloop serve`, and calibrate (docs/stage.md). Put in your own positions
and run this. Then click on a cell at each position in `cytoloop dashboard` and name it.
"""

import logging

from pycromanager import Acquisition, Core, multi_d_acquisition_events

from cytoloop_client.micromanager import AcquisitionHook


def acquire(core, folder, positions, time_points, interval, **options):
    events = multi_d_acquisition_events(
        num_time_points=time_points,
        time_interval_s=interval,
        xy_positions=list(positions.values()),
        position_labels=list(positions),
    )
    with (
        AcquisitionHook(core, events, **options) as hook,
        Acquisition(folder, "time-lapse", show_display=False, **hook.callbacks) as acquisition,
    ):
        hook.run(acquisition)
    for position, reason in hook.stopped.items():
        print(f"following stopped at {position}: {reason}")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    core = Core()
    x, y = core.get_x_position(), core.get_y_position()
    acquire(core, "images", {"here": (x, y), "beside": (x + 300, y)}, 72 * 12, interval=300)
