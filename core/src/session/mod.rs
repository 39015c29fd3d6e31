//! One session: what it decides, and how that is carried out.
//!
//! - [`machine`] decides, and does no I/O.
//! - [`actor`] is the task that owns a machine. It commits what the machine decided, and only then acts on it.
//! - [`system`] is all that the actor needs from the operating system, as a trait.
//! - [`launch`] implements that trait: it starts keepers, and prepares an agent's context and credentials.
//! - `testing` implements it too, to run the same actors on simulated disks, processes and time.
//!
//! Callers reach a session through its [`channel`], which the [engine](crate::engine) hands out.

pub(crate) mod actor;
mod binding;
mod channel;
mod framing;
mod keep_alive;
mod launch;
mod machine;
mod mask;
mod pacing;
mod reach;
mod records;
mod refusals;
mod shared_context;
mod slots;
mod system;
#[cfg(any(test, fuzzing))]
pub(crate) mod testing;

pub use self::framing::mend_surrogates;
#[cfg(fuzzing)]
pub(crate) use self::framing::{Cursor, Framer, Line};
#[cfg(fuzzing)]
pub use self::testing::replay::Player;
pub(crate) use self::{
    channel::{Channel, Envelope, Json, Key, Mail, Status},
    keep_alive::Claim,
    launch::{ENVIRONMENT_PREFIX, Launcher, check_workdir},
    machine::{ChildSpec, DEADLINE_PASSED, State, commands, delivery_mark},
    records::{Lineage, RequestRecord, SessionRecord, SessionWorktree, SignIn, TaskRecord, WantedWorktree},
    refusals::{busy, discarded, exists, no_task, not_found},
    shared_context::SharedContext,
    system::{Life, Shared},
};
