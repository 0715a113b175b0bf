extends: adbc
description: Any server that speaks Arrow Flight SQL, on a loaded copy of the rows

connection:
  driver: adbc_driver_flightsql

public:
  connection: [driver, uri, username]

session:
  # Few servers have the session options by which the driver would enter a schema.
  enter: ["USE {{ schema }}"]
