#!/bin/bash -p
# The npm package's executable. It is a shell script because starting Node takes longer than an entire `update`.
# Unlike sh, bash -p preserves environment variables of any name and reads no startup file.
# The timmy_ prefix keeps shell variables from overwriting environment variables that `run` passes to its command.

timmy_search_path=$(command -p readlink -f "$0") || exit
timmy_bundle=${timmy_search_path%/*}/timmy-presence.js

# npm installs only the @deno package for this platform, in node_modules of this package or of an ancestor directory.
while :; do
  if [ -z "$timmy_search_path" ]; then
    echo "timmy-presence: cannot find node_modules/@deno/*/deno; reinstall with optional dependencies, on macOS or Linux with glibc" >&2
    exit 1
  fi
  timmy_search_path=${timmy_search_path%/*}
  for timmy_deno in "$timmy_search_path"/node_modules/@deno/*/deno; do
    [ -x "$timmy_deno" ] && break 2
  done
done
