//! The messages between a host and a keeper, as `docs/keeper.md` describes them.

mod field;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::layout::Token;
use crate::{Action, Effect, Error, Position, Process, Signal};
use field::Field;

/// The version of the protocol and of the journal. Keepers outlive upgrades, so both sides open
/// with it.
pub const PROTOCOL_VERSION: u32 = 1;

pub(crate) const MAX_MESSAGE: usize = 1 << 30;
pub(crate) const PREAMBLE: usize = 8;
const MAGIC: &[u8; 4] = b"SMXK";
const MALFORMED: Error = Error::Damaged("message");

pub(crate) type Environment = Vec<(OsString, OsString)>;

/// From a host to a keeper.
pub(crate) enum Request {
    /// The one message on a starting keeper's stdin.
    Configure(Config),
    Attach {
        token: Token,
        after: Option<Position>,
    },
    /// In place of `Attach`, so that it replaces no host.
    ShutDown {
        token: Token,
        step: Duration,
    },
    Ack(u64),
    Effect(Effect),
}

pub(crate) struct Config {
    pub(crate) root: PathBuf,
    /// The way down from `root` to the keeper's directory.
    pub(crate) names: Vec<OsString>,
    pub(crate) journal_max_bytes: u64,
    pub(crate) environment: Environment,
}

/// From a keeper to a host.
pub(crate) enum Reply {
    Ready,
    Welcome(Welcome),
    /// The next bytes of the journal, cut anywhere.
    Journal(Bytes),
    /// Always the last message.
    Failed(Error),
}

/// What a keeper tells a host that attaches.
#[derive(Clone, PartialEq, Eq)]
pub struct Welcome {
    /// Tells this keeper from any other in the same directory. Random, and below 2⁶³.
    pub instance: u64,
    /// The keeper's process id.
    pub pid: u32,
    /// The highest effect number that it has received, or 0.
    pub accepted: u64,
    /// The newest record in its journal, or 0.
    pub head: u64,
    /// The environment that it was spawned with.
    pub environment: Vec<(OsString, OsString)>,
}

impl fmt::Debug for Welcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Welcome")
            .field("instance", &self.instance)
            .field("pid", &self.pid)
            .field("accepted", &self.accepted)
            .field("head", &self.head)
            .finish_non_exhaustive()
    }
}

/// The bytes that each side opens with, in every version.
pub(crate) fn preamble() -> BytesMut {
    let mut out = BytesMut::from(&MAGIC[..]);
    out.put_u32_le(PROTOCOL_VERSION);
    out
}

pub(crate) fn check_preamble(mut bytes: &[u8]) -> Result<(), Error> {
    bytes = bytes.strip_prefix(MAGIC).ok_or(MALFORMED)?;
    match bytes.try_get_u32_le().map_err(|_| MALFORMED)? {
        PROTOCOL_VERSION => Ok(()),
        keeper => Err(Error::Version { keeper }),
    }
}

/// Splits off the first message once all of it is there.
pub(crate) fn split_message(inbox: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, Error> {
    let Some(length) = inbox.first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(*length) as usize;
    if length > limit {
        return Err(MALFORMED);
    }
    if inbox.len() < 4 + length {
        inbox.reserve(4 + length - inbox.len());
        return Ok(None);
    }
    inbox.advance(4);
    let message = inbox.split_to(length).freeze();
    if inbox.is_empty() {
        // Otherwise the inbox would keep a large message's memory for good.
        *inbox = BytesMut::new();
    }
    Ok(Some(message))
}

/// What goes before `length` bytes of journal to make them a [`Reply::Journal`].
pub(crate) fn journal_prefix(length: usize) -> [u8; 5] {
    let [a, b, c, d] = (length as u32 + 1).to_le_bytes();
    [a, b, c, d, b'J']
}

/// Appends one message: its length, its tag, and its fields.
macro_rules! message {
    ($out:expr, $tag:expr $(, $field:expr)*) => {{
        let start = $out.len();
        $out.put_u32_le(0);
        $out.put_u8($tag);
        $($field.put($out);)*
        let length = ($out.len() - start - 4) as u32;
        $out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }};
}

impl Request {
    pub(crate) fn encode(&self, out: &mut BytesMut) {
        match self {
            Self::Configure(Config { root, names, journal_max_bytes, environment }) => {
                message!(out, b'C', root, names, journal_max_bytes, environment);
            }
            Self::Attach { token, after } => {
                let after = after.map_or((0, 0), |after| (after.instance, after.seq));
                message!(out, b'H', token, after);
            }
            Self::ShutDown { token, step } => message!(out, b'Q', token, step),
            Self::Ack(seq) => message!(out, b'A', seq),
            Self::Effect(Effect { number, launch, action }) => match action {
                Action::Start(Process { program, args, cwd, set, unset }) => {
                    message!(out, b's', number, launch, program, args, cwd, set, unset);
                }
                Action::Write(bytes) => message!(out, b'w', number, launch, bytes),
                Action::Signal(signal) => message!(out, b'k', number, launch, signal),
                Action::Stop { step } => message!(out, b'x', number, launch, step),
                Action::ShutDown { step } => message!(out, b'q', number, launch, step),
            },
        }
    }

    pub(crate) fn decode(mut message: Bytes) -> Result<Self, Error> {
        let body = &mut message;
        Ok(match take(body)? {
            b'C' => Self::Configure(Config {
                root: take(body)?,
                names: take(body)?,
                journal_max_bytes: take(body)?,
                environment: take(body)?,
            }),
            b'H' => {
                Self::Attach { token: take(body)?, after: Some(Position { instance: take(body)?, seq: take(body)? }) }
            }
            b'Q' => Self::ShutDown { token: take(body)?, step: take(body)? },
            b'A' => Self::Ack(take(body)?),
            tag => Self::Effect(Effect { number: take(body)?, launch: take(body)?, action: decode_action(tag, body)? }),
        })
    }
}

fn decode_action(tag: u8, body: &mut Bytes) -> Result<Action, Error> {
    Ok(match tag {
        b's' => Action::Start(Process {
            program: take(body)?,
            args: take(body)?,
            cwd: take(body)?,
            set: take(body)?,
            unset: take(body)?,
        }),
        b'w' => Action::Write(take(body)?),
        b'k' => Action::Signal(take::<Signal>(body)?),
        b'x' => Action::Stop { step: take(body)? },
        b'q' => Action::ShutDown { step: take(body)? },
        _ => return Err(MALFORMED),
    })
}

impl Reply {
    pub(crate) fn encode(&self, out: &mut BytesMut) {
        use supermux_environment::Error as Directory;
        match self {
            Self::Ready => message!(out, b'R'),
            Self::Welcome(Welcome { instance, pid, accepted, head, environment }) => {
                message!(out, b'W', instance, pid, accepted, head, environment);
            }
            Self::Journal(bytes) => {
                out.put_slice(&journal_prefix(bytes.len()));
                out.put_slice(bytes);
            }
            Self::Failed(Error::AlreadyRunning) => message!(out, b'L'),
            Self::Failed(Error::Unauthorized) => message!(out, b'U'),
            Self::Failed(Error::Replaced) => message!(out, b'N'),
            Self::Failed(error) => {
                let (errno, text) = match error {
                    Error::Io(source) => (source.raw_os_error(), source.to_string()),
                    Error::Directory(Directory::Io { source, .. }) => (source.raw_os_error(), error.to_string()),
                    _ => (None, error.to_string()),
                };
                message!(out, b'F', errno.unwrap_or(libc::EIO) as u32, Bytes::from(text));
            }
        }
    }

    pub(crate) fn decode(mut message: Bytes) -> Result<Self, Error> {
        let body = &mut message;
        Ok(match take(body)? {
            b'R' => Self::Ready,
            b'W' => Self::Welcome(Welcome {
                instance: take(body)?,
                pid: take(body)?,
                accepted: take(body)?,
                head: take(body)?,
                environment: take(body)?,
            }),
            b'J' => Self::Journal(message),
            b'L' => Self::Failed(Error::AlreadyRunning),
            b'U' => Self::Failed(Error::Unauthorized),
            b'N' => Self::Failed(Error::Replaced),
            b'F' => {
                let kind = io::Error::from_raw_os_error(take::<u32>(body)? as i32).kind();
                let text = String::from_utf8_lossy(&take::<Bytes>(body)?).into_owned();
                Self::Failed(io::Error::new(kind, text).into())
            }
            _ => return Err(MALFORMED),
        })
    }

    /// The error for a reply that is not the one that was due.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            _ => MALFORMED,
        }
    }
}

fn take<T: Field>(body: &mut Bytes) -> Result<T, Error> {
    T::take(body).ok_or(MALFORMED)
}
