"""The daemon's side of ZeroMQ: who may connect, frames in, positions out."""
