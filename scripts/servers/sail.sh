# Sail's Flight SQL server, from PyPI.
default_port=32010

from_pypi() {
  python3 -m venv "$installed"
  "$installed/bin/pip" install --quiet --no-compile --disable-pip-version-check "$@"
}

start() {
  install_once from_pypi pysail==0.7.2
  spawn "$installed/bin/sail" flight server --ip 127.0.0.1 --port "$port"
  await listens "$port"
}
