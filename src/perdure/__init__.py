"""AI-agent flows that outlive crashes, deploys and week-long waits."""
