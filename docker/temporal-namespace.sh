#!/bin/sh
# Create the namespace, or bring its retention up to date.
set -eu

namespace() {
    temporal operator namespace "$1" --namespace "$TEMPORAL_NAMESPACE" --retention "$RETENTION"
}

# The server opens its port before it can answer.
for _ in $(seq 30); do
    if namespace update || namespace create; then
        exit 0
    fi
    sleep 2
done
exit 1
