//! ORC.

pub mod read;
mod stored;
