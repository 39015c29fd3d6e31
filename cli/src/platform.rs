//! The system calls that the standard library lacks, and all that differs between Linux and macOS.

use std::{io, os::fd::BorrowedFd, path::PathBuf};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
};
use tokio::io::{Interest, unix::AsyncFd};

/// A path that runs this very program; on Linux, even after its file was replaced or deleted.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Without it, `ps` calls a process that was started as [`own_program`] "exe".
pub(crate) fn name_process() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"supermux");
}

/// Watches a standard stream without making it non-blocking. `None` for a plain file.
pub(crate) fn watch(stream: BorrowedFd<'static>, interest: Interest) -> Option<AsyncFd<BorrowedFd<'static>>> {
    // SAFETY: a descriptor that is borrowed for ever is never closed or replaced.
    unsafe { AsyncFd::register_with_interest(stream, interest) }.ok()
}

/// Returns once nobody reads from this stream. Linux reports that as an error, and macOS as an end of file.
pub(crate) async fn reader_closed(stream: &AsyncFd<BorrowedFd<'static>>) -> io::Result<()> {
    loop {
        let mut guard = stream.ready(Interest::WRITABLE | Interest::ERROR).await?;
        if guard.ready().is_error() || guard.ready().is_write_closed() {
            return Ok(());
        }
        guard.clear_ready();
    }
}

pub(crate) fn terminal_width(stream: BorrowedFd<'_>) -> Option<usize> {
    rustix::termios::tcgetwinsize(stream).ok().map(|size| size.ws_col.into()).filter(|width| *width > 0)
}

/// False for a job in the background of that terminal.
pub(crate) fn is_foreground(terminal: BorrowedFd<'_>) -> bool {
    !rustix::termios::tcgetpgrp(terminal).is_ok_and(|foreground| foreground != rustix::process::getpgrp())
}

pub(crate) fn has_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// A descriptor that is shared with the parent may have been made non-blocking there.
pub(crate) fn write_all(descriptor: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN) => _ = rustix::event::poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None),
            Err(Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

/// Stops this process's group as Ctrl-Z does, and returns when it is continued.
pub(crate) fn stop_job() -> std::io::Result<()> {
    // The group's signal may go to another thread while this one runs on, so this one gets its own,
    // held back until the others are told. Being continued discards whichever is left.
    // SAFETY: the set is initialized before it is read, and only this thread's mask changes.
    unsafe {
        let mut stop = std::mem::zeroed();
        libc::sigemptyset(&mut stop);
        libc::sigaddset(&mut stop, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_BLOCK, &stop, std::ptr::null_mut());
        libc::raise(libc::SIGTSTP);
        let told = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &stop, std::ptr::null_mut());
        Ok(told?)
    }
}
