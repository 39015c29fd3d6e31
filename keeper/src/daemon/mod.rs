//! The keeper process: how it detaches and gets ready. Its loop is in `server`.

mod agent;
mod pace;
mod peer;
mod server;
mod signals;

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::exit;
use std::sync::OnceLock;

use bytes::BytesMut;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use supermux_environment::PrivateDir;

use crate::wire::{self, Config, Reply, Request};
use crate::{Error, platform};
use server::Server;

/// The first argument of a program that is started as a keeper.
pub const SUBCOMMAND: &str = "__core-keeper";

/// The soft limit on open files that a keeper is to go back to.
pub(crate) const OPEN_FILES_VARIABLE: &str = "SUPERMUX_OPEN_FILES";

/// Set by [`dispatch`], to the limit on open files that the host started with.
static DISPATCHED: OnceLock<Rlimit> = OnceLock::new();

/// Runs the keeper and exits if this program was started as one, and otherwise returns at once.
///
/// Call it on the first line of `main`, before any thread, runtime or argument parser. That is what
/// lets a host use [`Program::Host`](crate::Program::Host).
pub fn dispatch() {
    if std::env::args_os().nth(1).is_none_or(|first| first != SUBCOMMAND) {
        DISPATCHED.get_or_init(|| getrlimit(Resource::Nofile));
        return;
    }
    if let Err(error) = run() {
        let _ = writeln!(io::stderr(), "{SUBCOMMAND}: {error}");
        exit(1);
    }
    exit(0);
}

pub(crate) fn was_dispatched() -> bool {
    DISPATCHED.get().is_some()
}

pub(crate) fn first_open_file_limit() -> Option<u64> {
    DISPATCHED.get()?.current
}

/// A host may raise its limit on open files, which an agent that uses `select` must not inherit.
fn restore_open_file_limit() {
    if let Some(first) = std::env::var(OPEN_FILES_VARIABLE).ok().and_then(|limit| limit.parse().ok()) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(first), ..getrlimit(Resource::Nofile) });
    }
}

fn run() -> Result<(), Error> {
    close_inherited_descriptors()?;
    restore_open_file_limit();
    let mut host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    if host.local_addr().is_err() {
        return Err(io::Error::other("only a supermux host can start one").into());
    }
    host.write_all(&wire::preamble())?;
    let started = read_config(&mut host).and_then(|config| {
        detach()?;
        Server::start(open_directory(&config)?, config)
    });
    let (server, reply) = match started {
        Ok(server) => (Some(server), Reply::Ready),
        Err(error) => (None, Reply::Failed(error)),
    };
    let mut message = BytesMut::new();
    reply.encode(&mut message);
    // If the host has given up or died, nobody knows of this keeper, and it must not stay.
    host.write_all(&message)?;
    drop(host);
    let mut server = server.unwrap_or_else(|| exit(1));
    let outcome = server.run();
    // The lock goes with the process, so that a free lock means a keeper that is gone.
    std::mem::forget(server);
    outcome
}

fn read_config(host: &mut UnixStream) -> Result<Config, Error> {
    let mut chunk = [0; 1024];
    host.read_exact(&mut chunk[..wire::PREAMBLE])?;
    wire::check_preamble(&chunk[..wire::PREAMBLE])?;
    let mut inbox = BytesMut::new();
    loop {
        match host.read(&mut chunk)? {
            0 => return Err(Error::Closed),
            count => inbox.extend_from_slice(&chunk[..count]),
        }
        if let Some(message) = wire::split_message(&mut inbox, wire::MAX_MESSAGE)? {
            return match Request::decode(message)? {
                Request::Configure(config) => Ok(config),
                _ => Err(Error::Damaged("configuration")),
            };
        }
    }
}

fn open_directory(config: &Config) -> Result<PrivateDir, Error> {
    let mut dir = PrivateDir::open_root(&config.root)?;
    for name in &config.names {
        dir = dir.child(&name.to_string_lossy())?;
    }
    Ok(dir)
}

/// Leaves the host's family, terminal and working directory. The host's own child exits here, so
/// the host has nothing to wait for later.
fn detach() -> io::Result<()> {
    // SAFETY: `dispatch` runs before the program has a second thread that could hold a lock.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {}
        // SAFETY: `_exit` has no conditions. It skips the exit handlers, which the child now owns.
        _ => unsafe { libc::_exit(0) },
    }
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    platform::become_keeper()
}

/// A host may have descriptors without close-on-exec, and whoever is at their other end would wait
/// for as long as the keeper lives.
fn close_inherited_descriptors() -> io::Result<()> {
    for descriptor in platform::extra_descriptors()? {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed
        // already, and closing it again only fails.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
