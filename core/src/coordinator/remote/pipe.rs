//! Runs a line's command, and greets the proxy at its other end.

use std::{env, fs::File, process::Stdio, time::Duration};

use rustix::termios::{LocalModes, tcgetattr};
use tokio::{
    process::{Child, Command},
    task::{JoinHandle, JoinSet},
    time::{Instant, interval_at, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{RemoteHost, failure};
use crate::{
    coordinator::{
        link::{LineReader, LineWriter, Link},
        wire::{self, HELLO, ProxyGreeting, ProxyHello, RESPONSE_START, Response},
    },
    error::{Error, ErrorCode, Result},
    methods::{decode, encode},
};

const MAX_BANNER_LINE: usize = 1 << 20;
/// Of what the command prints, the end is kept for a message.
const KEPT_BYTES: usize = 2048;
/// A command that has not answered by then may be waiting for the user, so its words are shown.
const SLOW: Duration = Duration::from_secs(3);
/// For a command that has closed its stdout to say the rest, and exit.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) async fn open(host: &RemoteHost, hello: &ProxyHello) -> Result<Option<Link>> {
    let (child, mut writer, mut reader, mut stderr) = spawn(host)?;
    let abandoned = reader.silence.clone().drop_guard();
    let mut exit = tokio::spawn(supervise(child, reader.silence.clone()));
    (reader.limit, stderr.limit) = (MAX_BANNER_LINE, KEPT_BYTES);
    // It waits in the pipe during the login, which saves a round trip.
    let _ = writer.write(wire::request(0, HELLO, &encode(hello)?).as_bytes()).await;

    let (mut words, mut slow) = (Words::default(), interval_at(Instant::now() + SLOW, SLOW));
    let response = loop {
        tokio::select! {
            line = reader.next() => match line {
                Some(line) => match response_in(&line) {
                    Some(response) => break response,
                    None => words.add(&line),
                },
                None => {
                    let status = last_words(&mut exit, &mut stderr, &mut words).await;
                    return Err(failure::explain(&host.name, status, &words.text()));
                }
            },
            Some(line) = stderr.next() => words.add(&line),
            _ = slow.tick(), if !words.0.is_empty() => host.report(Some(format!("{} says: {}", host.name, words.text().trim()))),
        }
    };
    abandoned.disarm();
    let greeting = response.result.and_then(|greeting| decode(&greeting));
    let greeting = greeting.map_err(|error| Error::new(error.code, format!("{}: {}", host.name, error.message)))?;
    let Some(ProxyGreeting { info, folders }) = greeting else { return Ok(None) };
    let _ = host.shared.folders.set(folders);

    (reader.limit, reader.heartbeat, writer.heartbeat) = (usize::MAX, Some(host.heartbeat), Some(host.heartbeat));
    let mut tasks = JoinSet::new();
    tasks.spawn(async move { while stderr.next().await.is_some() {} });
    Ok(Some(Link { info, reader, writer, tasks }))
}

fn spawn(host: &RemoteHost) -> Result<(Child, LineWriter, LineReader, LineReader)> {
    let program = &host.command[0];
    let mut command = Command::new(program);
    command.args(&host.command[1..]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if is_terminal_taken() {
        // Ssh would ask for a password there, unseen, and take the keys that are meant for the screen.
        command
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("SSH_ASKPASS", env::var_os("SSH_ASKPASS").unwrap_or("false".into()));
    }
    let failed = |why: String| Error::new(ErrorCode::StartupFailed, format!("{program:?} cannot be started: {why}"));
    let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
    match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
        (Some(stdin), Some(stdout), Some(stderr)) => {
            Ok((child, LineWriter::new(stdin), LineReader::new(stdout), LineReader::new(stderr)))
        }
        _ => Err(failed("it has no pipes".into())),
    }
}

/// Gives its exit status. A command whose line is up is never killed, as other ssh sessions may share its
/// connection. It ends with its pipes.
async fn supervise(mut child: Child, hopeless: CancellationToken) -> Option<i32> {
    tokio::select! {
        status = child.wait() => status.ok()?.code(),
        () = hopeless.cancelled() => child.kill().await.ok().and(None),
    }
}

/// Whether a full-screen program reads the terminal, key by key.
fn is_terminal_taken() -> bool {
    let modes = File::open("/dev/tty").ok().and_then(|terminal| tcgetattr(terminal).ok());
    modes.is_some_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// A banner need not end its last line, so the answer may begin anywhere in one.
fn response_in(line: &[u8]) -> Option<Response> {
    let start = memchr::memmem::find(line, format!("{RESPONSE_START}0,").as_bytes())?;
    Response::from_bytes(line[start..].to_vec())
}

/// Gives the exit status, if there is one in time.
async fn last_words(exit: &mut JoinHandle<Option<i32>>, stderr: &mut LineReader, words: &mut Words) -> Option<i32> {
    let rest = async {
        while let Some(line) = stderr.next().await {
            words.add(&line);
        }
    };
    let (_, status) = tokio::join!(timeout(LAST_WORDS, rest), timeout(LAST_WORDS, exit));
    words.add(stderr.unfinished());
    status.ok()?.ok()?
}

#[derive(Default)]
struct Words(Vec<u8>);

impl Words {
    fn add(&mut self, line: &[u8]) {
        self.0.extend_from_slice(line);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}
