#!/bin/bash -p
# Self-extracting timmy-presence: this script is followed by a gzipped tar archive of Deno and the bundle.
# Unlike sh, bash -p preserves environment variables of any name and reads no startup file.
# The timmy_ prefix keeps shell variables from overwriting environment variables that `run` passes to its command.

# Succeeds if cache directory $1 holds a complete extraction. A full disk or a power failure can truncate a file,
# which crashes Deno, so compare the total that `wc` prints.
timmy_is_extracted() {
  [ -O "$1" ] && [ ! -h "$1" ] && [ -x "$timmy_deno" ] &&
    [[ $(PATH=/usr/bin:/bin:$PATH; exec wc -c "$timmy_deno" "$timmy_bundle" 2>/dev/null) == *[[:space:]]"@TOTAL_BYTES@ "* ]]
}

# Extracts into a per-process subdirectory of $1 and then renames, so a concurrent process never reads a partial file.
timmy_extract_archive() (
  PATH=/usr/bin:/bin:$PATH
  umask 077
  mkdir -p "$1" && [ -O "$1" ] && [ ! -h "$1" ] && chmod 700 "$1" || exit
  for staging_directory in "$1"/partial.*; do
    kill -0 "${staging_directory##*.}" || rm -rf "$staging_directory"
  done
  staging_directory=$1/partial.$$
  trap 'rm -rf "$staging_directory"' EXIT
  mkdir -p "$staging_directory" "${timmy_deno%/*}" || exit
  tail -n +@ARCHIVE_LINE@ "$timmy_script_path" | tar -xzof - -C "$staging_directory" || exit
  timmy_is_extracted "$1" || mv -f "$staging_directory"/* "${timmy_deno%/*}"
)

# Sets the paths that start.sh reads to cache directory $1, and extracts the archive there if necessary.
timmy_prepare_cache() {
  timmy_deno=$1/@BUILD_ID@/deno timmy_bundle=$1/@BUILD_ID@/timmy-presence.js timmy_deno_cache=$1/deno-cache
  timmy_is_extracted "$1" || { timmy_extract_archive "$1" 2>/dev/null; timmy_is_extracted "$1"; }
}

# Succeeds if the effective user owns $1 or its nearest existing ancestor. Under sudo, HOME may be another user's.
timmy_is_owner() {
  timmy_directory=$1
  while [ -n "$timmy_directory" ] && [ ! -e "$timmy_directory" ]; do timmy_directory=${timmy_directory%/*}; done
  [ -O "$timmy_directory" ]
}

timmy_script_path=$0
case $XDG_CACHE_HOME:$HOME in
  /*:*) timmy_cache_home=$XDG_CACHE_HOME ;;
  *:/*) [ -d "$HOME" ] && timmy_cache_home=$HOME/.cache || timmy_cache_home= ;;
  *) timmy_cache_home= ;;
esac
if ! { timmy_is_owner "$timmy_cache_home" && timmy_prepare_cache "$timmy_cache_home/timmy-presence"; } &&
  ! timmy_prepare_cache "${TMPDIR:-/tmp}/timmy-presence-$(command -p id -u)"; then
  echo "timmy-presence: cannot extract into ${timmy_cache_home:-~/.cache} or ${TMPDIR:-/tmp}; set XDG_CACHE_HOME to a directory that you own, with 100 MB free and not mounted noexec" >&2
  exit 1
fi
