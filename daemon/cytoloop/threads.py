"""Keeping libraries to the threads that the user asked for."""

import cv2
from threadpoolctl import threadpool_limits


def limit_threads(count: int) -> None:
    """OpenCV and BLAS each start a thread for every core, which spins while it waits for work.

    The limit holds for the whole process, and for the libraries that it has loaded so far.
    """
    cv2.setNumThreads(count)
    threadpool_limits(count)
