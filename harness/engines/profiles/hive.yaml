extends: _hiveql
description: Apache Hive on Tez, through HiveServer2
adapter: hiveserver2
dialect: hive

connection:
  host: 127.0.0.1
  port: 10000
  auth_mechanism: PLAIN
  verify_cert: true

settings:
  hive.execution.engine: tez
  # By default, it refuses partition values that need escaping.
  hive.msck.path.validation: ignore
  hive.query.results.cache.enabled: false
  hive.resultset.use.unique.column.names: false
  # Puts the counters of Tez in the query's log.
  hive.tez.exec.print.summary: true

public:
  connection: [host, port, user, database, auth_mechanism, kerberos_service_name, ca_cert, http_path, timeout]
  settings: [hive.execution.engine, hive.*.mode, hive.*.strategy, hive.*.codec, hive.msck.path.validation,
             hive.fetch.task.conversion, hive.optimize.*, hive.vectorized.*, mapreduce.*.codec, tez.*.codec,
             tez.queue.name, mapreduce.job.queuename]

switches:
  runtime_filters:
    none: {hive.tez.dynamic.partition.pruning: false, hive.tez.dynamic.semijoin.reduction: false}
    prune: {hive.tez.dynamic.partition.pruning: true, hive.tez.dynamic.semijoin.reduction: false}
    full:
      hive.tez.dynamic.partition.pruning: true
      hive.tez.dynamic.semijoin.reduction: true
      # Otherwise it builds no row filters for external tables.
      hive.disable.unsafe.external.table.operations: false
  min_max_skipping:
    any: {hive.optimize.index.filter: "{{ value }}"}
  threads:
    any: the cluster's queue decides how many tasks run
  memory:
    any: {hive.tez.container.size: "{{ value // 1048576 }}"}
  vectorized:
    any:
      hive.vectorized.execution.enabled: "{{ value }}"
      hive.vectorized.execution.reduce.enabled: "{{ value }}"
  cost_based_optimizer:
    any: {hive.cbo.enable: "{{ value }}"}
  statistics:
    any: {hive.stats.fetch.column.stats: "{{ value }}"}

session:
  set: SET {{ name }}={{ value }}
  read: SET {{ name }}
  version: SELECT split(version(), ' ')[0]

register:
  # Hive 4.0 cannot discover the NULL partition of a numeric key, so the keys start as text and get their types after.
  table: >-
    {{ unsupported('a catalog keeps one folder for each partition, so it cannot hold hashed keys') if files }}
    CREATE EXTERNAL TABLE {{ source }} ({{ stored | definitions }})
    {% if keys %}PARTITIONED BY ({% for key in keys %}{{ key.name | identifier }} STRING{{ ', ' if not loop.last }}{% endfor %}){% endif %}
    STORED AS {{ format }} LOCATION {{ url | literal }} TBLPROPERTIES ('external.table.purge' = 'false')
  each_key: ALTER TABLE {{ source }} PARTITION COLUMN ({{ [key] | definitions }})
  analyze: ANALYZE TABLE {{ source }} COMPUTE STATISTICS FOR COLUMNS
  # It gives the NULL partition of a text key as its folder's name.
  view: >-
    CREATE VIEW {{ name | identifier }} AS SELECT
    {% for column in columns %}
    {% if column.is_key and column.sql_type == 'STRING' %}NULLIF({{ [column] | names }}, '__HIVE_DEFAULT_PARTITION__') AS{% endif %}
    {{ [column] | names }}{{ ',' if not loop.last }}
    {% endfor %}
    FROM {{ source }}
