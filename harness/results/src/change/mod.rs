//! Whether a candidate differs from a base, with the error rate controlled over a whole suite.

mod course;
mod rules;

pub use course::{Course, Step, course};
pub use rules::{Change, Decision, Design, Growth, MIN_PAIRS, Rules, Scope};
