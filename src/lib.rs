//! Measures which engine, file layout and settings make your queries fast.

pub mod bench;

use include_dir::{Dir, include_dir};
use layoutbench_spec::Builtins;

static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workloads");
static QUERIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/queries");
static DATASETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/datasets");
static SCHEMAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/schemas");

/// The built-in workloads, query suites, datasets and schemas.
pub fn builtins() -> Builtins {
    let mut pending =
        vec![("workloads", &WORKLOADS), ("queries", &QUERIES), ("datasets", &DATASETS), ("schemas", &SCHEMAS)];
    let mut files = Vec::new();
    while let Some((root, folder)) = pending.pop() {
        pending.extend(folder.dirs().map(|child| (root, child)));
        files.extend(
            folder
                .files()
                .filter_map(|file| Some((format!("{root}/{}", file.path().display()), file.contents_utf8()?))),
        );
    }
    files.into_iter().collect()
}
