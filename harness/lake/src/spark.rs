//! Spark's SQL for compacting a table. Each `table` here is a name that is quoted already.

use itertools::Itertools;

use crate::{quote_name, quote_text};

/// The name of the Delta Lake table in a folder.
pub fn delta_name(location: &str) -> String {
    format!("delta.{}", quote_name(location))
}

pub fn quote_names(names: &[String]) -> String {
    names.iter().map(|name| quote_name(name)).join(", ")
}

/// For Delta Lake, whose only order is a Z-order.
pub fn optimize(table: &str, zorder_by: &[String]) -> String {
    let order = if zorder_by.is_empty() { String::new() } else { format!(" ZORDER BY ({})", quote_names(zorder_by)) };
    format!("OPTIMIZE {table}{order};")
}

/// For Iceberg. Without `rewrites_all`, it leaves the files that have a good size.
pub fn rewrite_data_files(table: &str, sort_by: &[String], cluster_by: &[String], rewrites_all: bool) -> String {
    let order = match (sort_by, cluster_by) {
        ([], []) => None,
        ([], _) => Some(format!("zorder({})", quote_names(cluster_by))),
        _ => Some(quote_names(sort_by)),
    };
    let mut arguments = vec![format!("table => {}", quote_text(table))];
    arguments.extend(order.map(|order| format!("strategy => 'sort', sort_order => {}", quote_text(&order))));
    if rewrites_all {
        arguments.push("options => map('rewrite-all', 'true')".to_owned());
    }
    format!("CALL system.rewrite_data_files({});", arguments.join(", "))
}
