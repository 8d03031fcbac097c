"""A plugin that the test's Dask workers import."""

import os

from distributed import WorkerPlugin


class Dying(WorkerPlugin):
    """One worker's process ends without a word once it has computed a task, and takes the result with it."""

    def __init__(self, address):
        self.address = address

    def setup(self, worker):
        self.is_victim = worker.address == self.address

    def transition(self, key, start, finish, **_):
        if self.is_victim and (start, finish) == ("executing", "memory"):
            os._exit(1)
