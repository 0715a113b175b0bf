//! The messages between the harness and an engine process: one JSON object a line, in both directions.

mod bounded;
mod engine;
mod message;
mod panic;
mod rows;
mod serve;

pub use engine::{Cancellation, Engine, ListedFile};
pub use message::{
    Column, Executed, Failure, FailureKind, Load, Open, Opened, Operation, Outcome, Register, Registered, Request,
    Response, SessionSql, Table, VERSION,
};
pub use panic::without_panic;
pub use rows::{ArrowRows, Rows, TextColumn, TextType};
pub use serve::{QUERY_STACK_BYTES, serve};
