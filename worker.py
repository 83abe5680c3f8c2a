"""Runs this project's flows until it is stopped. Start as many as you like."""

from pathlib import Path

from perdure import run_worker

if __name__ == "__main__":
    run_worker(Path(__file__).parent)
