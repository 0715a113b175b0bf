//! Whether two results of a query agree: in a live run, against an expected answer, and between stored runs.
//!
//! A [`Promise`] is what a statement's SQL says about its result: its order, its limit, and what may rightly vary.
//! [`check`] holds two [`Answer`]s to it. Where they differ and the SQL leaves room for that, it asks a [`Witness`] an
//! untimed second query, such as whether any rows tie. A [`StoredAnswer`] keeps those replies, so that it can be judged
//! without its engine.

mod align;
mod answer;
mod check;
mod column;
mod comparator;
mod diff;
mod digest;
mod drift;
mod expected;
mod identity;
mod leeway;
mod order;
mod pairing;
mod promise;
mod stored;
#[cfg(test)]
mod tests;
mod text;
mod ties;
mod values;
mod witness;

pub use answer::{Answer, RunQuery, as_arrow};
pub use check::{Agreement, check, check_expected, gather_evidence};
pub use diff::{diff, diff_expected};
pub use digest::digest;
pub use expected::check_csv;
pub use identity::Identity;
pub use promise::{Promise, goes_by_clock};
pub use stored::{Judgement, StoredAnswer};
pub use witness::{Evidence, Witness};
