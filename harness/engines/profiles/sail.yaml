extends: _hiveql
description: A Sail server, through Arrow Flight SQL
adapter: adbc
dialect: spark
formats: [parquet]
unconfirmed_cancel: true

connection:
  driver: adbc_driver_flightsql
  uri: grpc://127.0.0.1:32010

public:
  connection: [driver, uri]

switches:
  runtime_filters: &fixed
    any: Sail's clients share one session, so set it where the server starts
  min_max_skipping: *fixed
  threads: *fixed
  memory: *fixed
  vectorized:
    enabled: {}
    disabled: Sail always works on batches
  cost_based_optimizer: *fixed
  statistics: *fixed

types:
  timestamp: TIMESTAMP_NTZ
  instant: TIMESTAMP

session:
  shared: true
  enter: ["USE DATABASE {{ schema }}"]
  set: "{{ unsupported('Sail would keep the setting ' ~ name ~ ' for all its clients, so set it where the server starts') }}"
  close: [USE DATABASE default, "DROP SCHEMA IF EXISTS {{ schema }} CASCADE"]
  version: SELECT version()

register:
  # Sail takes the folder of NULL keys for a text. So keys are declared as text, and the view gives them their types.
  table: >-
    {{ unsupported('Sail takes one folder for a table, so it cannot read hashed keys') if files }}
    CREATE EXTERNAL TABLE {{ schema }}.{{ source }} ({{ stored | definitions }})
    {% if keys %}PARTITIONED BY ({% for key in keys %}{{ key.name | identifier }} STRING{{ ', ' if not loop.last }}{% endfor %}){% endif %}
    STORED AS PARQUET LOCATION {{ url | replace('s3a://', 's3://') | literal }}
  partitions: null
  # Sail also keeps a partition for which a filter gives NULL. So each choice of NULL keys has a branch of its own, in
  # which such a filter is a constant. And it stores a view without the quotes of its names, so those must be words.
  view: >-
    {% set is_declared = source_name is defined %}
    {% set shown = columns | selectattr('is_key') | list if is_declared else [] %}
    {% set words = columns | map(attribute='name') | chain([name]) | map('lower') | map('word') | list %}
    {% set text = "nullif(%s, '__HIVE_DEFAULT_PARTITION__')" %}
    CREATE VIEW {{ schema }}.{{ name | identifier }} AS
    {% for choice in range(2 ** (shown | length)) %}
    {% set branch = namespace(nulls=[]) %}
    {% for key in shown %}{% if choice // 2 ** loop.index0 % 2 %}{% set branch.nulls = branch.nulls + [key] %}{% endif %}{% endfor %}
    {{ 'UNION ALL' if choice }} SELECT
    {% for column in columns %}
    {% if column in shown %}CAST({{ 'NULL' if column in branch.nulls else text | format(column.name | identifier) }} AS {{ column | sql_type }}) AS{% endif %}
    {{ column.name | identifier }}{{ ',' if not loop.last }}
    {% endfor %}
    FROM {{ schema ~ '.' if is_declared }}{{ source }}
    {% for key in shown %}{{ 'WHERE' if loop.first else 'AND' }} {{ text | format(key.name | identifier) }} IS {{ 'NOT' if key not in branch.nulls }} NULL {% endfor %}
    {% endfor %}
