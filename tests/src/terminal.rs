//! A program on a pseudo-terminal.

use std::{
    fs::File,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, ExitStatus},
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    process, pty, stdio,
};

use crate::{Invocation, PATIENCE, invocation::Capture, wait::poll};

/// A program whose three streams are its controlling terminal. Dropping it kills the program.
#[derive(Debug)]
pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Capture,
}

impl Terminal {
    /// Starts the program in the foreground of a new terminal.
    pub fn start(invocation: Invocation) -> Self {
        Self::try_start(invocation).expect("the program starts on a terminal")
    }

    fn try_start(invocation: Invocation) -> std::io::Result<Self> {
        let ours = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
        fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
        let mut command = invocation.into_command();
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        let take_terminal = || Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(stdio::stdin()))?);
        // SAFETY: between fork and exec it makes system calls only, and allocates nothing.
        unsafe { command.pre_exec(take_terminal) };
        let keyboard = File::from(ours);
        Ok(Self { child: command.spawn()?, screen: Capture::start(keyboard.try_clone()?), keyboard })
    }

    /// All that the terminal has been sent, echoes included, with LF for its CRLF.
    pub fn screen(&self) -> String {
        self.screen.text().replace("\r\n", "\n")
    }

    /// Waits until the screen holds `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let shown = || self.screen().contains(text);
        poll(PATIENCE, || (self.screen.has_ended() || shown()).then_some(()));
        assert!(shown(), "the terminal never showed {text:?}:\n{}", self.screen());
    }

    /// Types, where `\x03` is Ctrl-C and `\x04` is Ctrl-D.
    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("the terminal takes input");
    }

    /// Waits until the program has exited with that code and nothing holds the terminal, and gives the screen.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let status = poll(PATIENCE, || self.child.try_wait().ok().flatten().filter(|_| self.screen.has_ended()));
        assert_eq!(status.as_ref().and_then(ExitStatus::code), Some(code), "{status:?}:\n{}", self.screen());
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
