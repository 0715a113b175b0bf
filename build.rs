//! `include_dir!` does not tell cargo which files it read.

fn main() {
    for folder in ["workloads", "queries", "datasets", "schemas"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
