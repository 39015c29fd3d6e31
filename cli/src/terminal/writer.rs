//! [`TextWriter`] lets the same rendering code write to the standard streams or to a pane of a full-screen view.

use anstyle::Style;

use crate::failure::Result;

/// The stream for a line: stdout if the line is the command's result, else stderr.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    pub(crate) fn line(self, writer: &mut impl TextWriter, style: Style, text: &str) -> Result<()> {
        writer.put(self, style, text)
    }
}

/// Some things have two forms: one that is cut short, and all of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Form {
    #[default]
    Short,
    Full,
}

/// A destination for text that people read. An implementation escapes control characters.
pub(crate) trait TextWriter {
    /// A piece of the agent's message.
    fn text(&mut self, text: &str) -> Result<()>;
    fn end_line(&mut self) -> Result<()>;
    /// A line of its own.
    fn put(&mut self, channel: Channel, style: Style, text: &str) -> Result<()>;
    /// Has `write` add the lines of one form, unless that form is never shown here.
    fn in_form(&mut self, form: Form, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()>;
}
