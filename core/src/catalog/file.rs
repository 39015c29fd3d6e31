//! One definition in TOML.

use std::path::Path;

use crate::{
    config::{
        file::{File, Folders, Value},
        options::{AGENT_KEYS, SHARED_KEYS, agent_options, find_agent},
    },
    driver::Agent,
    error::{ErrorCode, Result},
    id::is_plain_name,
    model::{Member, NewSession},
};

const OWN_KEYS: &[&str] = &["harness", "description", "subagents", "approve-for-subagents", "cwd", "group", "worktree"];

/// `qualify` finds the definition that a subagent's reference names.
pub(super) fn read(
    path: &Path,
    folders: Folders<'_>,
    agents: &[Agent],
    qualify: impl Fn(&str) -> Result<String>,
) -> Result<Member> {
    let file = File::read(path, folders, ErrorCode::InvalidDefinition)?;
    let root = file.parse()?;
    let fields = root.fields(&[OWN_KEYS, AGENT_KEYS, SHARED_KEYS].concat())?;
    let harness = fields.get("harness").ok_or_else(|| root.fault("the key `harness` is missing"))?;
    let subagent = |entry: &Value<'_>| {
        if !is_plain_name(entry.key(), 64) {
            return Err(entry.fault("a subagent's key has 1 to 64 letters, digits, `_` or `-`"));
        }
        Ok((entry.key().to_owned(), entry.blame(qualify(entry.text()?))?))
    };
    Ok(Member {
        description: fields.read("description", Value::read)?.unwrap_or_default(),
        session: NewSession {
            cwd: fields.read("cwd", Value::path)?.unwrap_or_default(),
            group: fields.read("group", Value::read)?,
            worktree: fields.read("worktree", Value::read)?.unwrap_or_default(),
            ..agent_options(&fields, find_agent(agents, harness.text()?, harness)?)?
        },
        subagents: fields.entries("subagents")?.iter().map(subagent).collect::<Result<_>>()?,
        approves_for_subagents: fields.read("approve-for-subagents", Value::read)?.unwrap_or_default(),
        ..Member::default()
    })
}
