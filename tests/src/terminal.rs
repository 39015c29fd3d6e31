//! A program on a pseudo-terminal.

use std::{
    cell::{RefCell, RefMut},
    fmt,
    fs::File,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, ExitStatus},
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    process, pty, stdio,
    termios::{self, LocalModes, Winsize},
};

use crate::{Invocation, PATIENCE, invocation::Capture, wait::poll};

const COLUMNS: u16 = 80;
const ROWS: u16 = 24;

/// A program whose three streams are its controlling terminal. Dropping it kills the program.
pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Capture,
    /// An emulator, and how many bytes it has been given.
    emulator: RefCell<(vt100::Parser, usize)>,
    first_modes: LocalModes,
}

impl Terminal {
    /// Starts the program in the foreground of a new terminal of 80×24.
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
        termios::tcsetwinsize(&ours, size(COLUMNS, ROWS))?;
        let first_modes = termios::tcgetattr(&ours)?.local_modes;
        let mut command = invocation.into_command();
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        let take_terminal = || Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(stdio::stdin()))?);
        // SAFETY: between fork and exec it makes system calls only, and allocates nothing.
        unsafe { command.pre_exec(take_terminal) };
        let keyboard = File::from(ours);
        let emulator = RefCell::new((vt100::Parser::new(ROWS, COLUMNS, 0), 0));
        Ok(Self {
            child: command.spawn()?,
            screen: Capture::start(keyboard.try_clone()?),
            keyboard,
            emulator,
            first_modes,
        })
    }

    /// The process's id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What a terminal makes of all that it has been sent.
    pub fn display(&self) -> vt100::Screen {
        self.emulator().screen().clone()
    }

    fn emulator(&self) -> RefMut<'_, vt100::Parser> {
        RefMut::map(self.emulator.borrow_mut(), |(parser, fed)| {
            let bytes = self.screen.bytes_from(*fed);
            parser.process(&bytes);
            *fed += bytes.len();
            parser
        })
    }

    /// Waits until the display holds `text`, and gives all that it holds.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.until(&format!("showed {text:?}"), |display| display.contains(text))
    }

    /// Waits until `wanted` accepts the display's rows, and gives them.
    #[track_caller]
    pub fn until(&self, what: &str, wanted: impl Fn(&str) -> bool) -> String {
        let rows = || Vec::from_iter(self.display().rows(0, u16::MAX).map(|row| row.trim_end().to_owned())).join("\n");
        let seen =
            poll(PATIENCE, || Some((self.screen.has_ended(), rows())).filter(|(ended, rows)| *ended || wanted(rows)));
        let rows = seen.map_or_else(rows, |(_, rows)| rows);
        assert!(wanted(&rows), "the terminal never {what}:\n{rows}");
        rows
    }

    /// Waits for a row that has all of the words, and gives the display.
    #[track_caller]
    pub fn lists(&self, words: &[&str]) -> String {
        let has_all = |row: &str| words.iter().all(|word| row.contains(word));
        self.until(&format!("listed {words:?}"), |display| display.lines().any(has_all))
    }

    /// Changes its size, which the program learns by SIGWINCH.
    pub fn resize(&self, columns: u16, rows: u16) {
        self.emulator().screen_mut().set_size(rows, columns);
        termios::tcsetwinsize(&self.keyboard, size(columns, rows)).expect("the terminal is resized");
    }

    /// Whether its modes, screen and cursor are as the program found them.
    pub fn is_restored(&self) -> bool {
        let display = self.display();
        let modes = termios::tcgetattr(&self.keyboard).expect("the terminal has modes").local_modes;
        modes == self.first_modes
            && !(display.alternate_screen() || display.hide_cursor() || display.bracketed_paste())
            && display.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    /// [`Self::exits`], with the terminal [restored](Self::is_restored). Gives what is left on the display.
    #[track_caller]
    pub fn exits_restored(mut self, code: i32) -> String {
        self.await_exit(code);
        assert!(self.is_restored(), "the terminal was not restored: {:?}", self.screen());
        self.display().contents()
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
        self.await_exit(code);
        self.screen()
    }

    #[track_caller]
    fn await_exit(&mut self, code: i32) {
        let status = poll(PATIENCE, || self.child.try_wait().ok().flatten().filter(|_| self.screen.has_ended()));
        assert_eq!(status.as_ref().and_then(ExitStatus::code), Some(code), "{status:?}:\n{}", self.screen());
    }
}

fn size(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

impl fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Terminal").field("child", &self.child).finish_non_exhaustive()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
