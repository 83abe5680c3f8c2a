"""What is made from recorded runs: replays, comparisons, and the checks before a release."""
