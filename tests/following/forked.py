"""Running the command in a fork of the tests' process, which starts far sooner than a new one."""

import os
import signal
import sys
from contextlib import contextmanager

from streameval.cli.main import main


class Forked:
    """A running command. `stdout` is what it prints."""

    def __init__(self, words):
        reading, writing = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                os.close(reading)
                with open(writing, "w", buffering=1) as sys.stdout:
                    os._exit(main(words))
            finally:
                os._exit(99)
        os.close(writing)
        self.stdout = os.fdopen(reading)
        self.status = None

    def end(self, number=signal.SIGKILL):
        """Send a signal, unless it has ended, and return its exit status."""
        if self.status is None:
            os.kill(self._pid, number)
            with self.stdout:
                self.stdout.read()
            self.status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self.status


@contextmanager
def forked(command):
    """Yield the running command, and kill it at the end of the block."""
    process = Forked(command.split())
    try:
        yield process
    finally:
        process.end()
