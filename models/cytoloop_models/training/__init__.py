"""Train the trunk: from nothing on the simulator, or onward on a lab's own images."""
