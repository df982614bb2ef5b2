
# Deno reads these variables, but the caller may have set them for another program. Save them under a prefix;
# restoreCallerEnvironment in lib/util/runtime.ts restores them for the command of `run`.
for timmy_variable in "${!DENO_@}" "${!NODE_@}" "${!NPM_CONFIG_@}" "${!OTEL_@}" ${COMPLETE+COMPLETE}; do
  [ "$timmy_variable" = DENO_CERT ] && continue
  export "TIMMY_LAUNCHER_SAVED_$timmy_variable=${!timmy_variable}"
  unset "$timmy_variable"
done

# Deno cannot start in a deleted working directory. Start it in /, and have the program reject relative paths.
if ! pwd -P >/dev/null 2>&1; then
  export TIMMY_LAUNCHER_CWD_DELETED=1
  [[ $DENO_CERT == /* ]] || unset DENO_CERT
  cd /
fi

# DENO_DIR holds V8's code cache. It is disabled under sudo, so that root creates no file in another user's home.
[ -O "${XDG_CACHE_HOME:-$HOME}" ] && : "${timmy_deno_cache:=${XDG_CACHE_HOME:-$HOME/.cache}/timmy-presence/deno-cache}"
export DENO_DIR=${timmy_deno_cache:-/dev/null/deno} DENO_NO_UPDATE_CHECK=1 DENO_DISABLE_NODE_SHIM=1
export TIMMY_LAUNCHER_ADDED_VARIABLES="DENO_DIR DENO_NO_UPDATE_CHECK DENO_DISABLE_NODE_SHIM" TIMMY_LAUNCHER_PATH=$0
exec "$timmy_deno" run --quiet --no-config --no-lock @FLAGS@ "$timmy_bundle" "$@"
