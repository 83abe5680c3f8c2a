"""Runs mixed flows while everything fails, and checks each promise against an independent ledger."""

import argparse
import asyncio
import logging
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.run import Plan, chaos
from tests.chaos.soak import soak
from tests.chaos.worker import PLANTS

parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
for name in ("seed", "runs", "workers", "at_once"):
    parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=getattr(Plan, name), help="%(default)s")
parser.add_argument("--pause", type=float, default=Plan.pause, help="mean seconds between faults; 0 for none")
parser.add_argument("--encrypt", action="store_true")
parser.add_argument("--plant", dest="plants", action="append", default=[], choices=PLANTS, help="break the workers")
parser.add_argument("--soak", type=float, metavar="MINUTES", help="kill nothing, and report memory over time")
options = vars(parser.parse_args())
minutes, began = options.pop("soak"), time.monotonic()
plan, folder = Plan(**options), Path(tempfile.mkdtemp(prefix="perdure-chaos-"))
logging.basicConfig(filename=folder / "client.log")
print(f"Seed {plan.seed}. The ledger, logs and data are in {folder}, and stay if anything is found.", flush=True)
# So that the servers are stopped on the way out.
signal.signal(signal.SIGTERM, signal.default_int_handler)
findings, counts = asyncio.run(soak(folder, plan, minutes) if minutes else chaos(folder, plan))
print(", ".join(f"{name}: {number}" for name, number in sorted(counts.items())))
print(*findings, f"{len(findings)} findings in {time.monotonic() - began:.0f} s.", sep="\n")
if not findings:
    shutil.rmtree(folder)
sys.exit(bool(findings))
