"""The networks, the simulator that trains them, and the shipped weights."""
