#!/bin/sh
# Fails unless the source is formatted and well typed, and builds to exactly the files that ship.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prettier --check --log-level warn .
sh api-types.sh "$scratch/schema.d.ts"
cmp "$scratch/schema.d.ts" src/api/schema.d.ts || { echo "The API has changed. Run 'npm run update' in web/." >&2; exit 1; }
tsc
vite build --logLevel warn --outDir "$scratch/static"
diff -rq "$scratch/static" ../src/perdure/server/static || { echo "The built files are stale. Run 'npm run update' in web/." >&2; exit 1; }
