//! One run of a program: prepared, running, finished.

use std::{
    ffi::OsStr,
    io::{Read, Write},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use serde_json::Value;

use crate::{PATIENCE, Signal, signal, wait::poll};

/// A program and its arguments, in a sandbox's environment and working directory.
#[derive(Debug)]
#[must_use = "nothing runs until `run` or `spawn`"]
pub struct Invocation {
    command: Command,
    input: Vec<u8>,
}

impl Invocation {
    pub(crate) fn new(command: Command) -> Self {
        Self { command, input: Vec::new() }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets a variable for this run.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Removes a variable for this run.
    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Runs it somewhere other than the sandbox's working directory.
    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.command.current_dir(directory);
        self
    }

    /// What [`Self::run`] writes to stdin before it closes it.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(mut self) -> Finished {
        let input = std::mem::take(&mut self.input);
        let mut running = self.spawn();
        let stdin = running.child.stdin.take();
        // The program may well exit without reading it.
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        running.wait()
    }

    /// Starts it, with its stdin open and its output collected.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let label = Vec::from_iter(self.command.get_args()).join(" ".as_ref());
        let label = format!("{} {}", self.command.get_program().display(), label.display());
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {label}: {error}"),
        };
        let stdout = Capture::start(child.stdout.take().expect("stdout is piped"));
        let stderr = Capture::start(child.stderr.take().expect("stderr is piped"));
        Running { label, child, stdout, stderr }
    }

    /// The bare command, for a test that wires the stdio itself.
    pub fn into_command(self) -> Command {
        self.command
    }
}

/// A started program. Dropping it kills the process, and none of its children.
#[derive(Debug)]
pub struct Running {
    label: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    /// The process's id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its stdout so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Its stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// The complete lines of its stdout so far, as JSON.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout())
    }

    /// Waits until its stdout holds `text`.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        self.watch(&format!("printed {text:?}"), || self.stdout().contains(text).then_some(()));
    }

    /// Waits for the first JSON line of its stdout that `wanted` accepts.
    #[track_caller]
    pub fn wait_for_line(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.watch("printed the wanted line", || self.lines().into_iter().find(&wanted))
    }

    /// Writes a line to its stdin.
    #[track_caller]
    pub fn write_line(&mut self, line: impl std::fmt::Display) {
        let stdin = self.child.stdin.as_mut().expect("stdin is open");
        if let Err(error) = stdin.write_all(format!("{line}\n").as_bytes()) {
            panic!("cannot write: {error}\n{}", self.report());
        }
    }

    /// Closes its stdin.
    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Sends it a signal.
    #[track_caller]
    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// Sends it SIGKILL and reaps it.
    pub fn kill(self) {}

    /// Waits until it has exited and, as a shell's `$(…)` would, until its output has closed.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let Some(status) = poll(PATIENCE, || self.child.try_wait().ok().flatten()) else {
            panic!("timed out waiting for the exit of {}", self.report());
        };
        let closed = || self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
        if poll(PATIENCE, || closed().then_some(())).is_none() {
            panic!("a process that it left holds the output of {}", self.report());
        }
        let (stdout, stderr) = (self.stdout(), self.stderr());
        Finished { code: status.code(), status, stdout, stderr, label: self.label.clone() }
    }

    /// Gives up early when stdout closes, since nothing more can come.
    #[track_caller]
    fn watch<T>(&self, what: &str, probe: impl Fn() -> Option<T>) -> T {
        let found = poll(PATIENCE, || {
            let closed = self.stdout.reader.is_finished();
            probe().map(Some).or(closed.then_some(None))
        });
        match found.flatten() {
            Some(value) => value,
            None => panic!("it never {what}: {}", self.report()),
        }
    }

    fn report(&self) -> String {
        report(&self.label, &self.stdout(), &self.stderr())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// What a program left behind.
#[derive(Clone, Debug)]
pub struct Finished {
    /// Its exit code; `None` if a signal ended it.
    pub code: Option<i32>,
    /// How it ended.
    pub status: ExitStatus,
    /// Its stdout.
    pub stdout: String,
    /// Its stderr.
    pub stderr: String,
    label: String,
}

impl Finished {
    /// Asserts that it exited 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts its exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}, got {}: {}", self.status, self.report());
        self
    }

    /// Its stdout, which must be JSON lines.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        let whole = self.stdout.is_empty() || self.stdout.ends_with('\n');
        assert!(whole, "the last line has no newline: {}", self.report());
        json_lines(&self.stdout)
    }

    /// The last JSON line whose `type` is `kind`.
    #[track_caller]
    pub fn line(&self, kind: &str) -> Value {
        match self.lines().into_iter().rfind(|line| line["type"] == kind) {
            Some(line) => line,
            None => panic!("no line of type {kind}: {}", self.report()),
        }
    }

    fn report(&self) -> String {
        report(&self.label, &self.stdout, &self.stderr)
    }
}

/// Parses the complete lines of `text`.
#[track_caller]
pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    let mut values = Vec::new();
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        match serde_json::from_str(line) {
            Ok(value) => values.push(value),
            Err(error) => panic!("not a JSON line ({error}): {}", tail(line)),
        }
    }
    values
}

fn report(label: &str, stdout: &str, stderr: &str) -> String {
    format!("{}\n--- stdout\n{}\n--- stderr\n{}", tail(label), tail(stdout), tail(stderr))
}

fn tail(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(4096))..]
}

#[derive(Debug)]
pub(crate) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    pub(crate) fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().expect("no holder panics").extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }

    pub(crate) fn bytes_from(&self, start: usize) -> Vec<u8> {
        self.bytes.lock().expect("no holder panics")[start..].to_vec()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().expect("no holder panics")).into_owned()
    }
}
