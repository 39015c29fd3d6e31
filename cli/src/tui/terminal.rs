//! Takes the terminal, and gives it back however the process ends.

use std::{
    io::{self, Write},
    panic,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use ratatui::crossterm::terminal;
use rustix::stdio;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_blocking,
    time::timeout,
};

use crate::platform;

/// The alternate screen, cleared, with pastes marked.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?2004h";
const LEAVE: &str = "\x1b[0m\x1b[?2004l\x1b[?1049l\x1b[?25h";
/// A terminal that takes no output must not keep a signal from ending the process.
const LAST_WRITE: Duration = Duration::from_secs(1);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal, in raw mode and on its alternate screen until this is dropped.
pub(super) struct Taken(());

impl Taken {
    pub(super) fn new() -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // On any thread: the view cannot go on without it, and nobody would see why.
            let was_taken = IS_TAKEN.load(Ordering::SeqCst);
            restore();
            report(panic);
            if was_taken {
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

    /// Does what Ctrl-Z does outside raw mode, and returns with an empty screen.
    pub(super) fn suspend(&self) -> io::Result<()> {
        restore();
        platform::stop_job()?;
        take()
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        restore();
    }
}

fn take() -> io::Result<()> {
    let _turn = io::stdout().lock();
    IS_TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    Ok(platform::write_all(stdio::stdout(), ENTER.as_bytes())?)
}

/// Gives the terminal back if it is taken. Nothing is drawn on it afterwards.
pub(crate) fn restore() {
    if !IS_TAKEN.load(Ordering::SeqCst) {
        return;
    }
    // First, as it cannot block.
    let _ = terminal::disable_raw_mode();
    let _turn = io::stdout().lock();
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = terminal::disable_raw_mode();
        let _ = platform::write_all(stdio::stdout(), LEAVE.as_bytes());
    }
}

/// Writes whole frames, for as long as the terminal is taken.
#[derive(Default)]
pub(super) struct Frames(Vec<u8>);

impl Write for Frames {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let (frame, _turn) = (std::mem::take(&mut self.0), io::stdout().lock());
        if IS_TAKEN.load(Ordering::SeqCst) {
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
            let _taken = Taken::new().unwrap();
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
