//! Puts the terminal into raw mode on its alternate screen, and restores it on exit, on a signal and on a panic.

use std::{
    io::{self, Write},
    panic,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use crossterm::terminal;
use rustix::stdio;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
    time::timeout,
};

use crate::platform;

/// The alternate screen, cleared, with pastes marked, the mouse reported and the title saved.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[22;2t";
const LEAVE: &str = "\x1b[0m\x1b[23;2t\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?1049l\x1b[?25h";
/// A terminal that takes no output must not keep a signal from ending the process.
const LAST_WRITE: Duration = Duration::from_secs(1);

static IS_RAW: AtomicBool = AtomicBool::new(false);

/// The terminal, in raw mode and on its alternate screen until this is dropped.
pub(super) struct RawMode(());

impl RawMode {
    pub(super) fn new() -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // A panic on any thread ends the process. The view would hang otherwise, with the message hidden behind it.
            let was_raw = IS_RAW.load(Ordering::SeqCst);
            restore();
            report(panic);
            if was_raw {
                std::process::exit(101);
            }
        }));
        // SIGINT ends every command, through `restore`.
        for kind in [SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()] {
            let mut signal = signal(kind)?;
            tokio::spawn(async move {
                signal.recv().await;
                let _ = timeout(LAST_WRITE, spawn_blocking(restore)).await;
                std::process::exit(128 + kind.as_raw_value())
            });
        }
        take().map(|()| Self(()))
    }

    /// Gives the terminal back while `borrow` runs, and returns with an empty screen.
    pub(super) fn lend<T>(&self, borrow: impl FnOnce() -> T) -> io::Result<T> {
        restore();
        let outcome = borrow();
        take().map(|()| outcome)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        restore();
    }
}

fn take() -> io::Result<()> {
    let _lock = io::stdout().lock();
    IS_RAW.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    Ok(platform::write_all(stdio::stdout(), ENTER.as_bytes())?)
}

/// Restores the terminal if it is in raw mode. No frame is drawn afterwards.
pub(crate) fn restore() {
    if !IS_RAW.load(Ordering::SeqCst) {
        return;
    }
    // This comes first because it cannot block, while the lock and the write can.
    let _ = terminal::disable_raw_mode();
    let _lock = io::stdout().lock();
    if IS_RAW.swap(false, Ordering::SeqCst) {
        let _ = terminal::disable_raw_mode();
        let _ = platform::write_all(stdio::stdout(), LEAVE.as_bytes());
    }
}

/// Writes whole frames, and drops them once the terminal is restored.
#[derive(Default)]
pub(super) struct FrameWriter(Vec<u8>);

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let (frame, _lock) = (std::mem::take(&mut self.0), io::stdout().lock());
        if IS_RAW.load(Ordering::SeqCst) {
            platform::write_all(stdio::stdout(), &frame)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use supermux_tests::{Sandbox, Terminal};

    use super::*;

    const IS_CHILD: &str = "PANIC_ON_A_TAKEN_TERMINAL";

    #[tokio::test]
    async fn a_panic_on_any_thread_is_reported_on_the_restored_terminal() {
        if std::env::var_os(IS_CHILD).is_some() {
            let _raw_mode = RawMode::new().unwrap();
            let _ = std::thread::spawn(|| panic!("on cue")).join();
            unreachable!("the panic ends the process");
        }
        let sandbox = Sandbox::new();
        let this_test = sandbox.command(std::env::current_exe().unwrap()).env(IS_CHILD, "1");
        let terminal = Terminal::start(this_test.args(["a_panic_on_any_thread", "--nocapture"]));
        terminal.wait_for(ENTER);
        assert!(terminal.exits_restored(101).contains("on cue"));
    }
}
