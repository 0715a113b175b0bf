extends: adbc
description: A PostgreSQL server through ADBC, on a loaded copy of the rows
dialect: postgres
unconfirmed_cancel: false

connection:
  driver: adbc_driver_postgresql
  # The driver would wrap each statement in COPY, which takes no EXPLAIN and no comment at its end.
  statement.adbc.postgresql.use_copy: false

settings:
  TimeZone: UTC

public:
  connection: [driver, uri]
  settings: [TimeZone, DateStyle, plan_cache_mode]

switches:
  runtime_filters:
    none: {}
    any: PostgreSQL's joins pass no filters to its scans
  min_max_skipping:
    enabled: PostgreSQL keeps no bounds of the loaded rows
    disabled: {}
  threads:
    # The server's `max_worker_processes` caps both.
    any: {max_parallel_workers_per_gather: "{{ value - 1 }}", max_parallel_workers: "{{ value - 1 }}"}
  memory:
    any: PostgreSQL limits each sort and hash table, not a query; put `work_mem` in `settings`
  vectorized:
    enabled: PostgreSQL works on one row at a time
    disabled: {}
  cost_based_optimizer:
    enabled: {}
    disabled: {join_collapse_limit: 1, from_collapse_limit: 1}
  statistics:
    enabled: {}
    disabled: PostgreSQL has no switch for them

types:
  int8: SMALLINT
  uint8: SMALLINT
  uint16: INTEGER
  uint32: BIGINT
  uint64: DECIMAL(20, 0)
  float64: DOUBLE PRECISION
  text: TEXT
  binary: BYTEA
  fixed_binary: BYTEA
  instant: TIMESTAMPTZ
  list: "{{ unsupported('PostgreSQL has no lists of lists') if item is endingwith('[]') }}{{ item }}[]"

session:
  open:
    - CREATE SCHEMA {{ schema }}
    # Queries for other engines cast to DOUBLE.
    - CREATE DOMAIN {{ schema }}.double AS DOUBLE PRECISION
  enter: ["SET search_path = {{ schema }}"]
  read: SELECT name, current_setting(name) FROM pg_catalog.pg_settings
  version: SHOW server_version

register:
  # Text sorts by its bytes, as in the other engines. No vacuum may change the statistics or take a core during a run.
  table: >-
    CREATE TABLE {{ schema }}.{{ source }} ({% for column in columns %}
    {{ [column] | definitions }}{{ ' COLLATE "C"' if column.sql_type is startingwith('TEXT') }}{{ ',' if not loop.last }}
    {% endfor %}) WITH (autovacuum_enabled = false)
  # Without the vacuum, the first query would write to every page that it reads.
  analyze: VACUUM (FREEZE, ANALYZE) {{ schema }}.{{ source }}
