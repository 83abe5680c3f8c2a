"""Starts the refund flow, asks you about the payment, and prints the reply."""

from pathlib import Path

from perdure import SyncClient

if __name__ == "__main__":
    # With worker=True the script runs the flow itself. Leave it out when worker.py is running.
    with SyncClient(Path(__file__).parent, worker=True) as client:
        run = client.run(
            "refund", {"message": "My kettle arrived broken. Please refund my 40 dollars.", "order": "A-17"}
        )
        while run.waiting:
            request = run.waiting[0]
            if input(f"{request.title} [y/N] ").strip().lower() in ("y", "yes"):
                client.approve(run, request)
            else:
                client.reject(run, request, comment="we can't refund this order.")
            run = client.wait(run)
        print(run.error.message if run.error else run.outputs["reply"])
