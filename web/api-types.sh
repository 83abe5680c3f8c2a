#!/bin/sh
# Writes the API's types, as the server's own routes give them, to the file named or to src/api/schema.d.ts.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=${PYTHON:-$(dirname "$PWD")/.venv/bin/python}
"$python" -c 'import json, perdure.server.app as app; print(json.dumps(app.openapi_document()))' >"$scratch/openapi.json"
openapi-typescript "$scratch/openapi.json" --default-non-nullable=false --output "${1:-src/api/schema.d.ts}" >/dev/null
