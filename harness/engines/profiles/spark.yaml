extends: _hiveql
description: Apache Spark through PySpark, local or on a cluster
adapter: spark
dialect: spark
local: connection.master is startingwith('local')
# An application takes every core of its cluster.
exclusive: not local

connection:
  master: local[*]

settings:
  # A `master` such as local[4] keeps its number of cores.
  spark.master: "{{ connection.master if local and connection.master != 'local[*]' }}"
  spark.sql.session.timeZone: UTC
  spark.ui.enabled: false
  spark.ui.showConsoleProgress: false
  spark.log.level: ERROR
  spark.driver.host: "{{ '127.0.0.1' if local }}"
  spark.driver.bindAddress: "{{ '127.0.0.1' if local }}"
  # A process that is paused while others take their turns sends no heartbeats.
  spark.network.timeout: "{{ '86400s' if local }}"

public:
  connection: [master, host, port, user, database, auth_mechanism, kerberos_service_name, ca_cert, http_path, timeout]
  settings: [spark.master, spark.app.name, spark.log.level, spark.driver.host, spark.driver.bindAddress, spark.local.dir,
             spark.serializer, spark.scheduler.mode, spark.jars.packages, spark.shuffle.manager, spark.*.codec,
             spark.sql.session.timeZone, spark.sql.extensions, spark.sql.adaptive.*, spark.sql.optimizer.*,
             spark.sql.codegen.*, spark.sql.legacy.*, spark.sql.parquet.*, spark.sql.orc.impl, spark.sql.*Policy,
             spark.sql.*Mode, spark.hadoop.fs.s3a.endpoint, spark.hadoop.fs.s3a.endpoint.region,
             spark.hadoop.fs.s3a.*.fadvise, spark.sql.catalog.spark_catalog]

switches:
  runtime_filters:
    none:
      spark.sql.optimizer.dynamicPartitionPruning.enabled: false
      spark.sql.optimizer.runtime.bloomFilter.enabled: false
    prune:
      spark.sql.optimizer.dynamicPartitionPruning.enabled: true
      spark.sql.optimizer.runtime.bloomFilter.enabled: false
    full:
      spark.sql.optimizer.dynamicPartitionPruning.enabled: true
      spark.sql.optimizer.runtime.bloomFilter.enabled: true
  min_max_skipping:
    any:
      spark.sql.parquet.filterPushdown: "{{ value }}"
      spark.sql.orc.filterPushdown: "{{ value }}"
  threads:
    any:
      spark.master: "{{ 'local[%d]' | format(value) if local }}"
      spark.cores.max: >-
        {% if connection.master is startingwith('spark://') %}{{ value }}
        {% elif not local %}{{ unsupported('only a local Spark or a standalone cluster takes a number of cores') }}{% endif %}
  memory:
    any:
      spark.driver.memory: "{{ '%dm' | format(value // 1048576) if local }}"
      spark.executor.memory: "{{ '%dm' | format(value // 1048576) if not local }}"
  vectorized:
    any:
      spark.sql.parquet.enableVectorizedReader: "{{ value }}"
      spark.sql.orc.enableVectorizedReader: "{{ value }}"
  cost_based_optimizer:
    any:
      spark.sql.cbo.enabled: "{{ value }}"
      spark.sql.cbo.joinReorder.enabled: "{{ value }}"
  statistics:
    any: {}

stores:
  gs: Spark's profile has no settings for GCS; use the engine `datafusion`
  s3:
    # Spark takes the credentials from the environment. As settings they would be on its driver's command line.
    settings:
      spark.hadoop.fs.s3a.endpoint: "{{ store.endpoint | default }}"
      spark.hadoop.fs.s3a.endpoint.region: "{{ store.region | default }}"
      spark.hadoop.fs.s3a.path.style.access: "{{ 'true' if store.endpoint }}"
      spark.hadoop.fs.s3a.aws.credentials.provider: >-
        {{ 'org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider' if store.anonymous }}

types:
  instant: TIMESTAMP
  fixed_binary: BINARY
  uint8: SMALLINT
  uint16: INT
  uint32: BIGINT
  uint64: DECIMAL(20, 0)

session:
  read: SET {{ name }}
  version: SELECT split(version(), ' ')[0]

register:
  # A table with a LOCATION is external: dropping it leaves its files alone.
  # The catalog keeps one folder for each partition, so hashed keys take a view of the session.
  table: >-
    {% if not files %}
    CREATE TABLE {{ source }} ({{ stored | chain(keys) | definitions }}) USING {{ format }}
    {% if keys %}PARTITIONED BY ({{ keys | names }}){% endif %} LOCATION {{ url | literal }}
    {% else %}{{ unsupported("the Thrift server's sessions share no view of hashed keys") if not connection.master }}
    CREATE TEMPORARY VIEW {{ source }} ({{ stored | chain(keys) | definitions }}) USING {{ format }}
    OPTIONS (path {{ (url ~ '/{' ~ prefixes | join(',') ~ '}') | literal }}, ignoreInvalidPartitionPaths true)
    {% endif %}
  partitions: "{% if not files %}MSCK REPAIR TABLE {{ source }}{% endif %}"
  analyze: >-
    {{ unsupported('Spark collects no statistics for hashed keys') if files }}
    ANALYZE TABLE {{ source }} COMPUTE STATISTICS FOR ALL COLUMNS
  view: CREATE {{ 'TEMPORARY' if files or '.' in name }} VIEW {{ name | identifier }} AS SELECT {{ columns | names }} FROM {{ source }}

# A view of the session is in no catalog, so nothing is dropped, and nothing is written to the table's log.
table_formats:
  delta:
    settings:
      spark.sql.extensions: io.delta.sql.DeltaSparkSessionExtension
      spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    missing:
      error: catalog 'spark_catalog'
      remedy: >-
        this Spark has no connector for Delta Lake: name a `python` with pyspark 4.1, and add
        `spark.jars.packages: "io.delta:delta-spark_4.1_2.13:4.4.1"` to its settings
    switches:
      min_max_skipping:
        any: {spark.databricks.delta.stats.skipping: "{{ value }}"}
      statistics: &statistics_of_a_log
        any: Spark takes them from the table's log, and has no switch for that
    register:
      - >-
        CREATE TEMPORARY VIEW {{ source }} USING delta
        OPTIONS (path {{ url | literal }}, versionAsOf {{ version | literal }})
      - &view CREATE TEMPORARY VIEW {{ name | identifier }} AS SELECT {{ columns | names }} FROM {{ source }}
  iceberg:
    missing:
      error: "Failed to find the data source: iceberg"
      remedy: >-
        this Spark has no connector for Iceberg: name a `python` with pyspark 4.1, and add
        `spark.jars.packages: "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0"` to its settings
    switches:
      min_max_skipping:
        disabled: Iceberg's reader always uses the statistics
      vectorized:
        any: {spark.sql.iceberg.vectorization.enabled: "{{ value }}"}
      statistics: *statistics_of_a_log
    register:
      - >-
        {{ unsupported("Spark follows the paths in Iceberg's metadata, not the meter or `server_paths`: put the data on a real store") if moved }}
        CREATE TEMPORARY VIEW {{ source }} USING iceberg OPTIONS (path {{ (url ~ '/' ~ version) | literal }})
      - *view
