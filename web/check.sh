#!/bin/sh
# Fails unless the source is formatted and well typed, and builds to exactly the files that ship.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
stale() {
  echo "$1 Run 'npm run update' in web/." >&2
  exit 1
}
vite build --logLevel error --outDir "$scratch/static"
diff -rq "$scratch/static" ../src/perdure/server/static || stale "The built files differ from their source."
sh api-types.sh "$scratch/schema.d.ts"
cmp -s "$scratch/schema.d.ts" src/api/schema.d.ts || stale "The API has changed."
prettier --check --log-level warn . || stale "The source is not formatted."
npm run --silent types
