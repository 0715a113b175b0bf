description: DuckDB, in the adapter's process
adapter: duckdb
dialect: duckdb
local: true
ignores_page_index: true
formats: [parquet]

settings:
  # The counters come from the profile of each query.
  enable_profiling: no_output

public:
  settings: [enable_profiling, disabled_optimizers, default_order, default_null_order, default_collation, timezone,
             calendar, explain_output, temp_directory, max_temp_directory_size, validate_external_file_cache]

switches:
  runtime_filters:
    none:
      disabled_optimizers: "{{ [settings.disabled_optimizers | default, 'join_filter_pushdown'] | select | join(',') }}"
    prune: DuckDB has one switch for skipping files and dropping rows, so use `full`
    full: {}
  min_max_skipping:
    enabled: {}
    disabled: DuckDB has no switch for it
  threads:
    any: {threads: "{{ value }}"}
  memory:
    any: {memory_limit: "{{ value }}B"}
  vectorized:
    enabled: {}
    disabled: DuckDB always works on batches
  cost_based_optimizer:
    enabled: {}
    disabled:
      disabled_optimizers: "{{ [settings.disabled_optimizers | default, 'join_order,build_side_probe_side'] | select | join(',') }}"
  statistics:
    enabled: {}
    disabled: DuckDB always takes them from the files' footers

types:
  instant: TIMESTAMPTZ
  uint8: UTINYINT
  uint16: USMALLINT
  uint32: UINTEGER
  uint64: UBIGINT

stores:
  az: DuckDB's profile has no settings for Azure; use the engine `datafusion`
  gs: DuckDB's profile has no settings for GCS; use the engine `datafusion`
  hdfs: DuckDB has no HDFS client
  s3:
    open:
      # A run downloads nothing.
      - SET autoinstall_known_extensions = false
      - LOAD httpfs
      - >-
        CREATE SECRET layoutbench (TYPE s3,
        {% if store.anonymous %}KEY_ID ''
        {% elif store.secret_access_key %}
        KEY_ID {{ store.access_key_id | literal }}, SECRET {{ store.secret_access_key | literal }}
        {% else %}PROVIDER credential_chain{% endif %}
        {% if store.session_token %}, SESSION_TOKEN {{ store.session_token | literal }}{% endif %}
        {% if store.region %}, REGION {{ store.region | literal }}{% endif %}
        {% if store.address %}
        , ENDPOINT {{ store.address | literal }}, URL_STYLE 'path', USE_SSL {{ store.endpoint is startingwith('https') }}
        {% endif %})

session:
  set: SET {{ name }} = {{ value | scalar }}
  read: SELECT name, value FROM duckdb_settings()
  version: SELECT version()
  explain: EXPLAIN

register:
  table: >-
    CREATE OR REPLACE VIEW {{ name | identifier }} AS SELECT
    {% for column in columns %}{{ column.listed_name | identifier }} AS {{ column.name | identifier }}{{ ', ' if not loop.last }}{% endfor %}
    FROM read_parquet(
    {{ (location | replace('[', '[[]') | replace('*', '[*]') | replace('?', '[?]') ~ ('/[!_.]*' * (keys | length + (2 if files else 1)))) | literal }},
    {{ 'union_by_name = true,' if files_differ }}
    {% if keys %}hive_types = { {% for key in keys %}{{ key.listed_name | literal }}: {{ key | sql_type | literal }}, {% endfor %} }
    {% else %}hive_partitioning = false{% endif %})

table_formats:
  delta:
    open: [SET autoinstall_known_extensions = false, LOAD delta]
    switches: &statistics_of_a_log
      statistics:
        disabled: DuckDB always takes them from the table's log
    register:
      - >-
        CREATE OR REPLACE VIEW {{ name | identifier }} AS SELECT {{ columns | names }}
        FROM delta_scan({{ location | literal }}, version = {{ version | scalar }})
  iceberg:
    open: [SET autoinstall_known_extensions = false, LOAD avro, LOAD iceberg]
    switches: *statistics_of_a_log
    register:
      # The metadata names each file by its full path, which DuckDB follows unless it is told otherwise.
      - >-
        CREATE OR REPLACE VIEW {{ name | identifier }} AS SELECT {{ columns | names }} FROM iceberg_scan(
        {% if moved %}
        {{ location | literal }}, allow_moved_paths = true,
        version = {{ version | split('/') | last | literal }}, version_name_format = '%s%s'
        {% else %}{{ (location ~ '/' ~ version) | literal }}
        {{ ", metadata_compression_codec = 'gzip'" if '.gz' in version }}{% endif %})
