//! Users' SQL: whether a statement only reads, parsing it in bounded time and stack, and the names in it.

mod columns;
mod dialect;
mod lexer;
mod limits;
mod names;
mod outline;
mod parse;
mod qualified;
mod read_only;
mod rename;
#[cfg(test)]
mod saved_tests;
mod script;
#[cfg(test)]
mod tests;
mod unknown;
mod view;

use anyhow::Result;
pub(crate) use names::endings;
pub use names::possible_tables;
pub use parse::{join_constraint, stack_bytes_for, tokens_as, with_parsed, with_parsed_as};
pub use qualified::BACKTICK_DIALECTS;
pub use qualified::{Catalog, table_paths};
pub use read_only::require_read_only;
pub use script::fold_script;
pub(crate) use script::queries_of;
pub use unknown::Schemas;
pub(crate) use unknown::check_names;

/// Fails unless `sql` only reads, on whichever engine it runs, and is within the limits of [`with_parsed`].
///
/// ```
/// assert!(layoutbench_spec::check_query("FROM sales SELECT replace(copy, ';', '')").is_ok());
/// assert!(layoutbench_spec::check_query("COPY (FROM sales) TO 'sales.parquet'").is_err());
/// ```
pub fn check_query(sql: &str) -> Result<()> {
    require_read_only(sql)?;
    with_parsed(sql, drop).map(drop)
}
