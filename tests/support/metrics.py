import urllib.request

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # past any proxy


def fetch(daemon, path):
    with DIRECT.open(f"http://{daemon.metrics}{path}", timeout=30) as response:
        return response.read().decode()


def scrape(daemon):
    """Each sample's value, under a key such as `cytoloop_cells{state="lost"}`."""
    lines = [line for line in fetch(daemon, "/metrics").splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
