use std::{io, path::Path};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of failure.
    pub kind: ErrorKind,
    /// What happened and, where it helps, what to do next.
    pub message: String,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An argument is wrong; the message says which.
    InvalidInput,
    /// An access connection has a field that its agent cannot take, or lacks one.
    InvalidConfig,
    /// The agent has no such way to sign in.
    Unsupported,
    /// An id is not 1 to 128 ASCII letters, digits, `_` or `-`.
    InvalidId,
    /// The accounts file cannot be read. It was left as it is.
    InvalidRecord,
    /// No account has that id.
    UnknownAccount,
    /// The id is taken, or another account holds the same single-use login.
    Exists,
    /// The token has expired and cannot be refreshed.
    Expired,
    /// The vault, the variable or the file does not have the secret.
    SecretMissing,
    /// Something is in the place of a home, or of a link in one.
    HomeConflict,
    /// A refresh failed for a reason that may pass.
    RefreshFailed,
    /// The user signed in as someone else than was asked for.
    IdentityMismatch,
    /// The agent's login command failed.
    LoginFailed,
    /// The user did not sign in in time.
    LoginTimeout,
    /// The login was cancelled.
    LoginCancelled,
    /// A link, or another user's file, is among ours.
    StateUnsafe,
    /// The disk is full.
    StorageFull,
    /// A file or the vault could not be read or written.
    StorageFailed,
}

impl Error {
    /// An error of that kind, as a [`Vault`](crate::Vault) of your own returns it.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| supermux_environment::Error::Io { path: path.to_owned(), source }.into()
    }
}

impl From<supermux_environment::Error> for Error {
    fn from(error: supermux_environment::Error) -> Self {
        use supermux_environment::Error::{Io, Unsafe};
        let kind = match &error {
            Unsafe { .. } => ErrorKind::StateUnsafe,
            Io { source, .. } if source.kind() == io::ErrorKind::StorageFull => ErrorKind::StorageFull,
            _ => ErrorKind::StorageFailed,
        };
        Self::new(kind, error.to_string())
    }
}
