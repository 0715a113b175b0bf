extends: _server
description: Any database with an ADBC driver, on a loaded copy of the rows
adapter: adbc
loads: true
# A driver may only stop waiting, as that of Flight SQL does.
unconfirmed_cancel: true

public:
  connection: [driver, entrypoint, username]

session:
  # The driver enters the schema, and creates the tables.
  schema: "{{ schema }}"
  enter: []
  set: SET {{ name }} = {{ value | scalar }}

table_formats:
  delta: &no_log rows are loaded only from Hive folders, so give this engine a layout without `table_format`
  iceberg: *no_log
