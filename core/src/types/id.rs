//! Typed identifiers.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorCode, Result};

/// Makes ids from a seed, so that a simulation can repeat a run. Without the seed they cannot be guessed.
pub(crate) struct IdGenerator([u8; 32]);

pub(crate) trait Generated {
    fn from_bits(bits: u64) -> Self;
}

impl IdGenerator {
    pub(crate) fn from_seed(seed: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(seed).into())
    }

    pub(crate) fn random() -> Self {
        Self::from_seed(uuid::Uuid::new_v4())
    }

    pub(crate) fn id<T: Generated>(&mut self) -> T {
        T::from_bits(self.advance() as u64)
    }

    pub(crate) fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.advance().to_le_bytes()).into_uuid().to_string()
    }

    /// Shows half of the state, which tells nothing of the next.
    fn advance(&mut self) -> u128 {
        self.0 = Sha256::digest(self.0).into();
        u128::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

macro_rules! text_id {
    ($name:ident, $prefix:literal) => {
        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            #[allow(dead_code, reason = "some kinds come only from an `IdGenerator`")]
            pub(crate) fn random() -> Self {
                let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
                Self::from_bits(high ^ low)
            }
        }

        impl Generated for $name {
            fn from_bits(bits: u64) -> Self {
                Self(format!("{}{bits:016x}", $prefix).into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

macro_rules! minted_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub struct $name(Arc<str>);

        text_id!($name, $prefix);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }
    };
}

minted_id!(
    /// Names a task. Unique in its state directory.
    TaskId, "t"
);
minted_id!(
    /// Names a permission request or a question. Unique in its state directory.
    RequestId, "r"
);
minted_id!(
    /// Names a guided login while its host lives.
    LoginId, "l"
);
minted_id!(
    /// Names one turn of the agent, whether a task or the agent itself began it.
    TurnId, "u"
);

/// Names a session: 1 to 128 ASCII letters, digits, `_` or `-`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct SessionId(Arc<str>);

text_id!(SessionId, "s");

impl std::borrow::Borrow<str> for SessionId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if is_plain_name(text, 128) {
            return Ok(Self(text.into()));
        }
        let shown: String = text.chars().take(140).collect();
        Err(Error::new(
            ErrorCode::InvalidSessionId,
            format!("{shown:?} is not a session id: use 1 to 128 letters, digits, `_` or `-`"),
        ))
    }
}

impl TryFrom<String> for SessionId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// Whether `text` needs no quoting in a path, a command line or a key of a config file.
pub(crate) fn is_plain_name(text: &str, max_length: usize) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=max_length).contains(&text.len()) && text.bytes().all(allowed)
}
