#!/bin/sh
# Writes to a file the licences of Go and of every module that a release links,
# most of which ask to be passed on with the program.
set -eu
out=${1:?usage: notices.sh FILE}
mkdir -p "$(dirname "$out")"
modules=$(for os in linux darwin windows; do
  GOOS=$os CGO_ENABLED=0 go list -deps -tags grpcnotrace \
    -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/hermes-mcp
done)
printf '%s\n' "Go $(go env GOROOT)" "$modules" | LC_ALL=C sort -u | while read -r name dir; do
  found=
  for file in "$dir"/LICENSE* "$dir"/License "$dir"/COPYING* "$dir"/NOTICE*; do
    [ -f "$file" ] || continue
    printf '===== %s: %s =====\n\n%s\n\n' "$name" "${file##*/}" "$(cat "$file")"
    found=yes
  done
  [ "$found" ] || { echo "$name has no licence file" >&2; exit 1; }
done >"$out"
