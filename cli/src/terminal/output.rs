//! [`Output`] is a command's stdout and stderr. Results go to stdout, as text or JSON lines, and remarks to stderr.
//!
//! Only the progress line and the full-screen views also write to those streams. All three escape an agent's text
//! before a terminal gets it.

use std::{
    cell::OnceCell,
    io::{self, IsTerminal},
    os::fd::BorrowedFd,
    path::PathBuf,
    pin::pin,
};

use anstyle::Style;
use futures_util::FutureExt;
use rustix::{io::Errno, stdio};
use serde::Serialize;
use supermux_core::ErrorCode;
use tokio::io::{Interest, unix::AsyncFd};

use super::{
    style, text, waiting,
    writer::{Channel, Form, TextWriter},
};
use crate::{
    failure::{Exit, Failure, Result},
    platform::{self, write_all},
};

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Output {
    pub(crate) form: Form,
    /// The machine and the state directory that the command was told to use.
    pub(crate) host: Option<String>,
    pub(crate) state_dir: Option<PathBuf>,
    json: bool,
    stdout: Stream,
    stderr: Stream,
    /// Bytes that are not yet written to stdout.
    buffer: Vec<u8>,
    mid_line: bool,
    pipe: OnceCell<Option<AsyncFd<BorrowedFd<'static>>>>,
}

#[derive(Clone, Copy)]
struct Stream {
    is_terminal: bool,
    has_colour: bool,
}

impl Stream {
    fn of(stream: &(impl anstream::stream::RawStream + IsTerminal)) -> Self {
        Self { is_terminal: IsTerminal::is_terminal(stream), has_colour: platform::has_colour(stream) }
    }

    fn paint(self, style: Style, text: &str) -> String {
        let text = text::visible(text);
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.into_owned() }
    }
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        let (stdout, stderr) = (Stream::of(&io::stdout()), Stream::of(&io::stderr()));
        Self {
            form: Form::Short,
            host: None,
            state_dir: None,
            json,
            stdout,
            stderr,
            buffer: Vec::new(),
            mid_line: false,
            pipe: OnceCell::new(),
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.stdout.is_terminal
    }

    /// Prints the fields of `value` as one line of JSON, after its `type`.
    pub(crate) fn json(&mut self, kind: &str, value: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a, T> {
            r#type: &'a str,
            #[serde(flatten)]
            value: T,
        }
        let line = Line { r#type: kind, value };
        let written = if self.stdout.is_terminal {
            serde_json::to_string(&line).map(|line| self.buffer.extend(text::visible_json(&line).bytes()))
        } else {
            serde_json::to_writer(&mut self.buffer, &line)
        };
        written.map_err(|error| Failure::io("write JSON", &error.into()))?;
        self.write("\n")
    }

    /// Reports that something was done: as a line of JSON, or as a remark on stderr.
    pub(crate) fn done(&mut self, kind: &str, value: &impl Serialize, remark: &str) -> Result {
        if self.json { self.json(kind, value) } else { self.advise(style::QUIET, remark) }?;
        Ok(Exit::Done)
    }

    /// Prints an agent's text, which a pipe or a file gets byte for byte.
    pub(crate) fn text(&mut self, text: &str) -> Result<()> {
        if self.stdout.is_terminal { self.write(&text::visible(text)) } else { self.write(text) }
    }

    /// For a stdout that is no terminal.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        self.flush()
    }

    /// The text as stdout would get it.
    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        self.stdout.paint(style, text)
    }

    pub(crate) fn end_line(&mut self) -> Result<()> {
        if self.mid_line { self.write("\n") } else { Ok(()) }
    }

    /// Prints a line for people on stdout.
    pub(crate) fn line(&mut self, style: Style, text: &str) -> Result<()> {
        self.end_line()?;
        self.write(&(self.stdout.paint(style, text) + "\n"))
    }

    /// Prints a line for people on stderr.
    pub(crate) fn note(&mut self, style: Style, text: &str) -> Result<()> {
        self.write_stderr(style, text, "\n")
    }

    /// A note that may name commands, in backticks.
    pub(crate) fn advise(&mut self, style: Style, text: &str) -> Result<()> {
        self.note(style, &self.aim_commands(text))
    }

    /// Makes the commands that the text names in backticks be about the same sessions as this one.
    pub(crate) fn aim_commands(&self, text: &str) -> String {
        text.replace("`supermux ", &format!("`{} ", self.program()))
    }

    /// How a command begins that is about the same sessions.
    pub(crate) fn program(&self) -> String {
        let state_dir = self.state_dir.as_ref().map(|path| path.to_string_lossy());
        let options = [("--host", self.host.as_deref()), ("--state-dir", state_dir.as_deref())];
        let given = options.into_iter().filter_map(|(option, value)| Some([option, value?]));
        shell_words::join(["supermux"].into_iter().chain(given.flatten()))
    }

    /// Prints a prompt on stderr, and leaves the cursor after it.
    pub(crate) fn prompt_for_input(&mut self, text: &str) -> Result<()> {
        self.write_stderr(style::STRONG, text, " ").inspect(|()| waiting::awaiting_input())
    }

    fn write_stderr(&mut self, style: Style, text: &str, end: &str) -> Result<()> {
        if self.stdout.is_terminal && self.stderr.is_terminal {
            self.end_line()?;
        }
        self.flush()?;
        let remark = self.stderr.paint(style, text) + end;
        waiting::before_write(remark.as_bytes(), true);
        // A failed write to stderr must not keep the result from being printed.
        let _ = write_all(stdio::stderr(), remark.as_bytes());
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() {
            self.mid_line = !text.ends_with('\n');
        }
        self.buffer.extend_from_slice(text.as_bytes());
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            waiting::before_write(&self.buffer, self.stdout.is_terminal);
        }
        let written = write_all(stdio::stdout(), &self.buffer);
        self.buffer.clear();
        written.map_err(|errno| match errno {
            Errno::PIPE | Errno::CONNRESET => Failure::StdoutClosed,
            _ => Failure::io("write to stdout", &errno.into()),
        })
    }

    /// Waits for more to print. Only if there is none yet does it flush, and it gives up when the
    /// reader leaves.
    pub(crate) async fn wait_for<T>(&mut self, more: impl Future<Output = T>) -> Result<T> {
        let mut more = pin!(more);
        if let Some(ready) = more.as_mut().now_or_never() {
            return Ok(ready);
        }
        self.flush()?;
        let watch = || platform::watch(stdio::stdout(), Interest::WRITABLE | Interest::ERROR);
        let Some(pipe) = self.pipe.get_or_init(|| watch().filter(|_| !self.stdout.is_terminal)) else {
            return Ok(more.await);
        };
        tokio::select! {
            biased;
            ready = more => Ok(ready),
            Ok(()) = platform::reader_closed(pipe) => Err(Failure::StdoutClosed),
        }
    }

    /// Prints a failure, and gives its exit code.
    pub(crate) fn report(&mut self, failure: Failure) -> Exit {
        let Failure::Error { code, message, exit } = failure else { return Exit::Done };
        let mut value = serde_json::json!({"code": code, "message": message});
        self.host.iter().for_each(|host| value["host"] = host.as_str().into());
        if !self.json || self.json("error", &value).and_then(|()| self.flush()).is_err() {
            let _ = self.end_line().and_then(|()| self.flush());
            // A shell here may have expanded `~` in a path that was meant for there.
            let place = self.host.as_ref().filter(|_| code == ErrorCode::InvalidWorkdir.to_string());
            let place = place.map(|host| format!("on {host}: ")).unwrap_or_default();
            let _ = self.advise(style::BAD, &format!("error: {place}{message}"));
        }
        exit
    }

    /// Prints what is left to print.
    pub(crate) fn conclude(mut self, outcome: Result) -> Exit {
        let exit = outcome.unwrap_or_else(|failure| self.report(failure));
        match self.end_line().and_then(|()| self.flush()) {
            Ok(()) => exit,
            Err(failure) => exit.and(self.report(failure)),
        }
    }
}

impl TextWriter for Output {
    fn text(&mut self, text: &str) -> Result<()> {
        Output::text(self, text)
    }

    fn end_line(&mut self) -> Result<()> {
        Output::end_line(self)
    }

    fn in_form(&mut self, form: Form, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if form == self.form { write(self) } else { Ok(()) }
    }

    fn put(&mut self, channel: Channel, style: Style, text: &str) -> Result<()> {
        match channel {
            Channel::Stdout => self.line(style, text),
            Channel::Stderr => self.note(style, text),
        }
    }
}
