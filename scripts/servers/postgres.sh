# PostgreSQL from conda-forge, with the user and the database `postgres`. It needs micromamba.
# With POSTGRES_PASSWORD, that user needs the password.
default_port=5432

start() {
  install_once from_conda "$installed" postgresql=18.6
  local login=(--auth trust) as_user=()
  if [ -n "${POSTGRES_PASSWORD:-}" ]; then
    (umask 077 && echo "$POSTGRES_PASSWORD" >password)
    login=(--auth scram-sha-256 --pwfile password)
  fi
  # PostgreSQL refuses to run as root. In a user namespace it has another id, and can still reach root's folders.
  if [ "$(id -u)" = 0 ]; then as_user=(unshare --user --map-user=65534 --map-group=65534); fi
  "${as_user[@]}" "$installed/bin/initdb" --pgdata data --username postgres --encoding UTF8 --no-locale --no-sync \
    "${login[@]}" >>log
  spawn "${as_user[@]}" "$installed/bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c fsync=off \
    -c dynamic_shared_memory_type=mmap
  await "$installed/bin/pg_isready" --quiet --host 127.0.0.1 --port "$port"
}
