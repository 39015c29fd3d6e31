//! The drivers that come with supermux.

mod acp;
mod antigravity;
pub(crate) mod archive;
mod claude;
mod codex;
mod commands;
mod context;
mod edits;
mod elicitation;
pub(crate) mod faults;
mod files;
mod json;
mod query;
mod reading;
mod registry;
mod strict_schema;
#[cfg(test)]
mod testing;
mod transcript;

pub(crate) use self::{
    acp::NamedAcp,
    json::whole as whole_json,
    registry::{marks_a_parent, tested_release},
};
pub use self::{acp::*, antigravity::Antigravity, claude::*, codex::*, registry::built_in};
use crate::{driver::PrivateDir, error::Result, id::SessionId};

/// Before a session's folder is deleted, takes out what is the user's. The session's record may be unreadable by then.
pub(crate) fn rescue_users_files(folder: &PrivateDir, session: &SessionId) -> Result<()> {
    let Some(shadow) = folder.existing_child(antigravity::SHADOW_HOME)? else { return Ok(()) };
    Ok(supermux_environment::rescue_from_shadow(&shadow, &format!("from-{session}"))?)
}

/// Whether a frame answers a request of ours. Such a frame can hold the agent's settings, secrets included.
pub(crate) fn is_reply(frame: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        id: Option<serde::de::IgnoredAny>,
        method: Option<serde::de::IgnoredAny>,
        r#type: Option<serde_json::Value>,
    }
    serde_json::from_str::<Head>(frame).is_ok_and(|head| match head.r#type {
        Some(kind) => kind == "control_response",
        None => head.id.is_some() && head.method.is_none(),
    })
}
