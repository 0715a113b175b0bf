# MinIO from conda-forge, with the empty bucket `lake`. It needs micromamba.
# MINIO_ROOT_USER and MINIO_ROOT_PASSWORD set the access key and the secret key, which are `minioadmin` otherwise.
default_port=9000

start() {
  install_once from_conda "$installed" minio-server=2025.01.20.14.49.07
  mkdir -p data/lake
  export MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off MINIO_PROMETHEUS_AUTH_TYPE=public
  spawn "$installed/bin/minio" server data --address "127.0.0.1:$port" --certs-dir certificates
  await curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/minio/health/cluster"
}
