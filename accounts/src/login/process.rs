//! A login command in a session of its own, on pipes or on a terminal.

use std::{
    fs::File,
    io::{self, PipeWriter, Read, Write},
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    process::{Pid, Signal, WaitId, WaitIdOptions, ioctl_tiocsctty, kill_process_group, setsid, waitid},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};
use secrecy::{ExposeSecret, SecretString};

use super::{attempt::Event, cannot_start, spawn_thread};
use crate::error::Result;

/// Becomes the command, beside a watcher that kills their group when the pipe that came as stderr
/// ends. Only we can write to that pipe, so it ends however we die.
const GUARD: &str = r#"exec 3<&2 2>&1; (trap '' HUP; read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-"#;
/// No URL wraps at this width.
const COLUMNS: u16 = 2000;
/// A terminal program takes a line end that comes with the text for a part of the paste.
const PAUSE_BEFORE_ENTER: Duration = Duration::from_millis(150);
/// Beyond this, a command's output is read and dropped.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Only a process that left the group can keep the output open after the group was killed.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Process {
    child: Child,
    status: Option<ExitStatus>,
    keyboard: Option<Sender<SecretString>>,
    /// Disconnects when no process holds the output any more.
    drained: Receiver<()>,
    _lifeline: PipeWriter,
}

impl Process {
    pub(super) fn command(words: impl IntoIterator<Item = String>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", GUARD, "sh"]).args(words);
        command
    }

    pub(super) fn start(command: Command, on_terminal: bool, events: &Sender<Event>) -> Result<Self> {
        let (child, output, lifeline) = spawn(command, on_terminal).map_err(cannot_start)?;
        let (pid, (reading, drained)) = (Pid::from_child(&child), mpsc::channel());
        let mut process = Self { child, status: None, keyboard: None, drained, _lifeline: lifeline };
        if on_terminal {
            let (keyboard, codes) = mpsc::channel();
            let terminal = output.try_clone().map_err(cannot_start)?;
            spawn_thread(move || _ = type_codes(terminal, codes))?;
            process.keyboard = Some(keyboard);
        }
        let (to_read, to_wait) = (events.clone(), events.clone());
        spawn_thread(move || {
            forward(output, &to_read);
            drop::<Sender<()>>(reading);
        })?;
        spawn_thread(move || {
            // It is not reaped yet, so that its pid names its group until `stop` has killed that.
            _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            _ = to_wait.send(Event::Exited);
        })?;
        Ok(process)
    }

    pub(super) fn type_code(&self, code: SecretString) {
        _ = self.keyboard.as_ref().map(|keyboard| keyboard.send(code));
    }

    /// Ends the whole group. Afterwards all of its output has been sent.
    pub(super) fn stop(&mut self) -> ExitStatus {
        *self.status.get_or_insert_with(|| {
            _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            _ = self.drained.recv_timeout(DRAIN_PATIENCE);
            self.child.wait().unwrap_or_default()
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn spawn(mut command: Command, on_terminal: bool) -> io::Result<(Child, File, PipeWriter)> {
    let (ours, theirs) = match on_terminal {
        true => open_terminal()?,
        false => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    let (watched, lifeline) = io::pipe()?;
    command.stdin(if on_terminal { theirs.try_clone()?.into() } else { Stdio::null() }).stdout(theirs).stderr(watched);
    let take_session = move || {
        setsid()?;
        if on_terminal {
            // SAFETY: descriptor 0 is the terminal, and stays open.
            ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(0) })?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec it makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(take_session) };
    Ok((command.spawn()?, ours.into(), lifeline))
}

/// Our end and the command's.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    tcsetwinsize(&theirs, Winsize { ws_row: 50, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((ours, theirs))
}

fn forward(mut output: File, events: &Sender<Event>) {
    let (mut buffer, mut total) = ([0; 8192], 0_usize);
    loop {
        match output.read(&mut buffer) {
            Ok(count @ 1..) if total < MAX_OUTPUT_BYTES => {
                total += count;
                _ = events.send(Event::Output(buffer[..count].to_vec()));
            }
            Ok(1..) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => return,
        }
    }
}

fn type_codes(mut terminal: File, codes: Receiver<SecretString>) -> io::Result<()> {
    for code in codes {
        terminal.write_all(code.expose_secret().as_bytes())?;
        thread::sleep(PAUSE_BEFORE_ENTER);
        terminal.write_all(b"\r")?;
    }
    Ok(())
}
