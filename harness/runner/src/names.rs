//! The tables and columns that a workload's queries can name.

use layoutbench_querylog::History;
use layoutbench_spec::{Catalog, Schemas, Suite, Workload};
use layoutbench_tables::Source;

/// The names of the tables that are worth opening, among others.
pub fn wanted_tables(workload: &Workload, suite: &Suite, history: &History) -> Vec<String> {
    let logged = history.possible_tables();
    let named = || suite.queries.iter().flat_map(|query| &query.tables).chain(&logged).chain(&workload.tables);
    let is_named = |on_server: &str| named().any(|name| name.eq_ignore_ascii_case(on_server));
    let listed = workload.engines.values().flat_map(|options| &options.tables);
    named().chain(listed.filter(|(_, on_server)| is_named(on_server)).map(|(table, _)| table)).cloned().collect()
}

/// A table that every engine has in its own catalog is left out, since the servers know what its names mean.
pub fn catalog(workload: &Workload, source: &dyn Source) -> Catalog {
    let needs_files = |table: &String| workload.engines.values().any(|options| !options.tables.contains_key(table));
    let mut catalog = Catalog::new(source.tables().iter().map(|table| table.name.clone()).filter(needs_files));
    for (table, on_server) in workload.engines.values().flat_map(|options| &options.tables) {
        catalog.add_synonym(on_server, table);
    }
    catalog
}

/// The tables that a log's statements may read: the workload's `tables`, or else all of the dataset's.
pub fn catalog_for_logs(workload: &Workload, source: &dyn Source) -> Catalog {
    let is_listed = |table: &String| workload.tables.is_empty() || workload.tables.contains(table);
    let mut catalog = Catalog::new(schemas(source).into_keys().filter(is_listed));
    let on_servers = workload.engines.values().flat_map(|options| &options.tables);
    for (table, on_server) in on_servers.filter(|(table, _)| !source.unopened().contains(table)) {
        catalog.add_synonym(on_server, table);
    }
    catalog
}

pub fn schemas(source: &dyn Source) -> Schemas {
    let opened = source.tables().iter().map(|table| {
        (table.name.clone(), Some(table.schema.fields().iter().map(|field| field.name().clone()).collect()))
    });
    opened.chain(source.unopened().iter().map(|name| (name.clone(), None))).collect()
}
