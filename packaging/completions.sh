#!/bin/sh
# Writes the completion scripts to a directory, under the names that shells look for.
set -eu
dir=${1:?usage: completions.sh DIRECTORY}
mkdir -p "$dir"
CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/hermes-mcp
for pair in bash:hermes-mcp.bash zsh:_hermes-mcp fish:hermes-mcp.fish powershell:hermes-mcp.ps1; do
  bin/hermes-mcp completion "${pair%:*}" >"$dir/${pair#*:}"
done
