//! Where text for people goes.

use anstyle::Style;

use crate::failure::Result;

/// Where lines for people go: stdout when they are what the command was asked for.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    pub(crate) fn line(self, sink: &mut impl Sink, style: Style, text: &str) -> Result<()> {
        sink.put(self, style, text)
    }
}

/// Where a conversation is shown: the standard streams, or a part of the screen. It makes the text safe.
pub(crate) trait Sink {
    /// A piece of the agent's message.
    fn text(&mut self, text: &str) -> Result<()>;
    fn end_line(&mut self) -> Result<()>;
    /// A line of its own.
    fn put(&mut self, channel: Channel, style: Style, text: &str) -> Result<()>;
}
