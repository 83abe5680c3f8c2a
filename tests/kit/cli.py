"""Runs the real `perdure` command in a project: through pipes, or on a terminal."""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

import pyte

_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


def perdure(project, *arguments, status=0, **env):
    """The finished process, which has exited with `status` and printed no traceback."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "perdure", *arguments],
        cwd=project.root,
        env=project.environment(**env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
    return done


def perdure_json(project, *arguments, **options):
    return json.loads(perdure(project, *arguments, "--json", **options).stdout)


class Terminal:
    """A command on an 80-column terminal. `text` is what a person sees, and `raw` every byte that was sent."""

    def __init__(self, project, *arguments):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 200, 80, 0, 0))
        self._screen = pyte.Screen(80, 200)
        self._stream = pyte.ByteStream(self._screen)
        self.raw = b""
        self.process = project.spawn(
            *("-c", _TAKE_TERMINAL, "-P", "-m", "perdure", *arguments),
            env={"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "200"},
            stdin=slave,
        )
        os.close(slave)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def until(self, condition, what="the condition"):
        """Keeps reading, since a command stops when its terminal is full."""
        deadline = time.monotonic() + 90
        while not condition():
            assert self._read() and time.monotonic() < deadline, f"{what} never came:\n{self.text}"

    def expect(self, words, times=1):
        self.until(lambda: self.text.count(words) >= times, repr(words))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, prompt, line, times=1):
        self.expect(prompt, times)
        self.type(f"{line}\n")

    def finish(self):
        while self._read():
            pass
        os.close(self._master)
        assert "Traceback" not in self.text, self.text
        return self.process.wait()

    def _read(self):
        if not select.select([self._master], [], [], 0.5)[0]:
            return self.process.poll() is None
        try:
            chunk = os.read(self._master, 2**16)
        except OSError:
            return False
        self.raw += chunk
        self._stream.feed(chunk)
        return bool(chunk)
