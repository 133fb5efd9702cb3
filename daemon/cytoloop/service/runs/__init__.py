"""The open run and the engine, kept in step and carried over a restart."""
