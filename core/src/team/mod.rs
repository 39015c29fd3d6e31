//! Teams: definitions in Rust, and the tools by which one agent hands work to another.

mod caller;
mod definition;
mod tools;

pub use self::definition::Definition;
pub(crate) use self::{definition::Definitions, tools::server};
