//! What a format supplies so that its files can be merged: their stored values, and a way to write those back.

mod bloom_filters;
mod difference;
mod fingerprint;
mod kind;
mod leaves;
mod orc;
mod origin;
mod parquet;

pub use self::difference::{Difference, Traits};
pub use self::fingerprint::Fingerprint;
pub use self::kind::{Footer, Identity, Kind, Outline, Rewrite, SortKey, UnfitColumn, format_of};
pub use self::orc::Orc;
pub(crate) use self::origin::Origin;
pub use self::parquet::Parquet;

/// Evaluates an expression in which `$kind` is the [`Kind`] of a format.
#[macro_export]
macro_rules! with_kind {
    ($format:expr, $kind:ident => $body:expr) => {
        match $format {
            layoutbench_spec::Format::Parquet => {
                type $kind = $crate::rewrite::Parquet;
                $body
            }
            layoutbench_spec::Format::Orc => {
                type $kind = $crate::rewrite::Orc;
                $body
            }
        }
    };
}
