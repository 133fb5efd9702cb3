"""The dashboard: a web page for watching and steering a daemon, served by its own process."""
