# Sourced by the other scripts: the folders outside the checkout, and the Python tools of the tests.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/layoutbench-target}

# Takes the folder of a virtual environment, and the file of requirements that it is to meet.
make_venv() {
  local venv=$1 requirements=$2
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check --requirement "$requirements"
    cp "$requirements" "$venv/requirements.txt"
  fi
}

# Takes a file that names jars, the folder to fetch them to, and then arguments for Maven.
fetch_jars() {
  mvn --quiet --batch-mode --file "$1" "-DoutputDirectory=$2" "${@:3}" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
}

# Puts a virtual environment with tests/services/requirements.txt first on PATH.
use_python() {
  make_venv "$cache/layoutbench-python" "$root/tests/services/requirements.txt"
  export PATH=$cache/layoutbench-python/bin:$PATH
}

# Names a Python whose Spark and DuckDB read Delta Lake and Iceberg, and the jars that this Spark needs.
use_lake() {
  local jars=$cache/layoutbench-lake-jars pom=$root/tests/services/lake-jars.xml
  make_venv "$cache/layoutbench-python-lake" "$root/tests/services/requirements-lake.txt"
  if ! cmp -s "$pom" "$jars/pom.xml"; then
    rm -rf "$jars"
    fetch_jars "$pom" "$jars" -DexcludeTransitive
    cp "$pom" "$jars/pom.xml"
  fi
  export LAKE_PYTHON=$cache/layoutbench-python-lake/bin/python
  LAKE_SPARK_JARS=$(printf '%s\n' "$jars"/*.jar | paste -sd ,)
  export LAKE_SPARK_JARS
}

# Builds the binary, unless LAYOUTBENCH names one. Takes a profile, and then further arguments for cargo.
use_binary() {
  if [ -z "${LAYOUTBENCH:-}" ]; then
    cargo build --profile "$1" --locked --manifest-path "$root/Cargo.toml" --features kafka --bins "${@:2}"
    export LAYOUTBENCH=$CARGO_TARGET_DIR/$1/layoutbench
  fi
}
