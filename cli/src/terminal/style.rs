//! The few text styles that all output uses, named for their meaning and not their colour.

use anstyle::{AnsiColor, Style};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const QUIET: Style = Style::new().dimmed();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const ACTIVITY: Style = AnsiColor::Cyan.on_default();
pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const CODE: Style = AnsiColor::Cyan.on_default();
pub(crate) const KEYWORD: Style = AnsiColor::Magenta.on_default();

/// For one line of a unified diff.
pub(crate) fn of_diff(line: &str) -> Style {
    match line.bytes().next() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        _ => QUIET,
    }
}
