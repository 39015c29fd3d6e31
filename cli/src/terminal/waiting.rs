//! Says what a command waits for, whenever it has been silent for a second.
//!
//! A terminal gets a progress line, which is erased before anything else is written. Any other stderr
//! gets one plain line for each wait.

use std::{
    env,
    io::{self, IsTerminal},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use rustix::stdio;
use unicode_width::UnicodeWidthStr;

use super::{progress, style, text};
use crate::platform;

const SILENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(125);
const ERASE_BELOW: &str = "\x1b[J";

static LINE: LazyLock<Mutex<Line>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Line {
    wait: Option<Wait>,
    last_write: Option<Instant>,
    /// How wide the unfinished line of output is.
    column: usize,
    /// The cursor is ours to move: no other program prints our output, and nobody types.
    may_draw: bool,
    is_drawn: bool,
    awaits_input: bool,
}

struct Wait {
    what: String,
    detail: String,
    since: Instant,
    /// The wait is printed once as an ordinary line, with no spinner.
    is_plain: bool,
    was_said: bool,
}

/// A guard that names what the command waits for. Dropping it restores the previous name.
#[must_use]
pub(crate) struct Waiting(Option<Wait>);

impl Waiting {
    /// `what` completes "waiting for …".
    pub(crate) fn on(what: impl Into<String>) -> Self {
        Self::begin(what.into(), false)
    }

    /// For input that may be typed meanwhile.
    pub(crate) fn on_input(what: &str) -> Self {
        Self::begin(what.into(), true)
    }

    /// For a command that shows its waits by itself, or lends out the terminal.
    pub(crate) fn silently() -> Self {
        Self(line().replace(None))
    }

    fn begin(what: String, is_plain: bool) -> Self {
        let wait = Wait { what, detail: String::new(), since: Instant::now(), is_plain, was_said: false };
        Self(line().replace(Some(wait)))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        line().replace(self.0.take());
    }
}

/// Starts to watch for silence. A program that reads JSON is told nothing.
pub(crate) fn watch(json: bool) {
    let is_terminal = io::stderr().is_terminal();
    if json && !is_terminal {
        return;
    }
    let mut shared = line();
    shared.last_write = Some(Instant::now());
    shared.may_draw = is_terminal && env::var_os("TERM").is_some_and(|name| name != "dumb");
    thread::spawn(|| {
        loop {
            thread::sleep(TICK);
            line().tick();
        }
    });
}

/// What the progress line shows in place of the wait's name.
pub(crate) fn describe(detail: &str) {
    if let Some(wait) = &mut line().wait {
        detail.clone_into(&mut wait.detail);
    }
}

/// The cursor stands after a question to the user, until the next write.
pub(crate) fn awaiting_input() {
    line().awaits_input = true;
}

/// Clears the way for `bytes`, which are about to be written to stderr, or to a stdout that is or is
/// not a terminal. Nothing is drawn for a second after it.
pub(crate) fn before_write(bytes: &[u8], is_direct: bool) {
    let mut line = line();
    line.erase();
    (line.last_write, line.awaits_input) = (Some(Instant::now()), false);
    line.may_draw &= is_direct;
    let start = bytes.iter().rposition(|byte| *byte == b'\n').map(|end| end + 1);
    let rest = String::from_utf8_lossy(&bytes[start.unwrap_or(0)..]);
    line.column = if start.is_some() { 0 } else { line.column } + rest.width();
}

/// Erases the progress line and stops drawing it, before the process exits.
pub(crate) fn end() {
    let mut line = line();
    line.erase();
    line.may_draw = false;
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Line {
    fn replace(&mut self, wait: Option<Wait>) -> Option<Wait> {
        self.erase();
        std::mem::replace(&mut self.wait, wait)
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            write(ERASE_BELOW);
        }
    }

    fn tick(&mut self) {
        let is_silent = !self.awaits_input && self.last_write.is_some_and(|then| then.elapsed() >= SILENCE);
        let Some(wait) = self.wait.as_mut().filter(|_| is_silent) else { return };
        let name = format!("waiting for {}", wait.what);
        if !self.may_draw || wait.is_plain {
            if self.column == 0 && !std::mem::replace(&mut wait.was_said, true) {
                write(&format!("{}\n", text::visible(&name)));
            }
        } else if platform::is_foreground(stdio::stderr()) {
            let shown = progress::line(if wait.detail.is_empty() { &name } else { &wait.detail }, wait.since.elapsed());
            self.draw(&shown);
        }
    }

    /// Leaves the cursor where the output goes on.
    fn draw(&mut self, shown: &str) {
        let width = platform::terminal_width(stdio::stderr()).unwrap_or(80);
        if self.column > 0 && self.column.is_multiple_of(width) {
            // In the last column, a cursor that is moved forgets that it was about to wrap.
            write("\n");
            self.column = 0;
        }
        let (shown, quiet) = (text::fit(shown, width - 1), style::QUIET);
        let shown = if platform::has_colour(&io::stderr()) { format!("{quiet}{shown}{quiet:#}") } else { shown };
        write(&match self.column {
            0 => format!("{shown}\x1b[K\r"),
            // Down (a vertical tab keeps the column) and up again scrolls if need be, so that the saved position
            // stays true.
            _ => format!("\x0b\x1b[A\x1b7\n{shown}\x1b[K\x1b8"),
        });
        self.is_drawn = true;
    }
}

fn write(text: &str) {
    let _ = platform::write_all(stdio::stderr(), text.as_bytes());
}
