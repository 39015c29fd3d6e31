//! Holds a context against what an agent takes.

use std::path::PathBuf;

use super::{Context, ContextCapabilities, ContextPolicy, Takes, plugin};
use crate::{
    error::{Error, ErrorCode, Result},
    event::{DroppedItem, ItemKind},
};

/// A context as one agent gets it, and what that leaves out.
#[derive(Debug, Default)]
pub(crate) struct Resolved {
    pub(crate) context: Context,
    pub(crate) dropped: Vec<DroppedItem>,
}

impl Resolved {
    /// Looks at the folders, which must exist.
    pub(crate) fn new(mut context: Context, takes: &ContextCapabilities) -> Result<Self> {
        context.check()?;
        let mut dropped = Vec::new();
        let mut leave_out = |kind, what: &str, item: String| {
            dropped.push(DroppedItem { kind, item, reason: format!("this agent takes no {what}") });
        };
        let shown = |folder: PathBuf| folder.display().to_string();
        if !takes.instructions && context.joined_instructions().is_some() {
            context.instructions.clear();
            leave_out(ItemKind::Instructions, "instructions", "instructions".into());
        }
        if takes.skills == Takes::No {
            context.skills.drain(..).for_each(|folder| leave_out(ItemKind::Skills, "skills", shown(folder)));
        }
        if takes.plugins == Takes::No {
            context.plugins.drain(..).for_each(|folder| leave_out(ItemKind::Plugins, "plugins", shown(folder)));
        }
        if takes.mcp_servers == Takes::No {
            context
                .mcp_servers
                .drain(..)
                .for_each(|server| leave_out(ItemKind::McpServers, "MCP servers", server.name));
        }
        let mut resolved = Self { context, dropped };
        if takes.maps_plugins {
            resolved.context.plugins.clone().iter().try_for_each(|folder| plugin::map(folder, &mut resolved))?;
        }
        Ok(resolved)
    }

    pub(crate) fn under(self, policy: ContextPolicy) -> Result<Self> {
        if policy == ContextPolicy::Warn || self.dropped.is_empty() {
            return Ok(self);
        }
        Err(unsupported(self.dropped.iter().map(|dropped| (dropped.item.as_str(), dropped.reason.as_str()))))
    }
}

pub(super) fn unsupported<'a>(items: impl Iterator<Item = (&'a str, &'a str)>) -> Error {
    let items: Vec<_> = items.map(|(item, reason)| format!("{item:?}: {reason}")).collect();
    let message = format!("{}; leave that out, or go on without it under the context policy `warn`", items.join("; "));
    Error::new(ErrorCode::ContextUnsupported, message)
}
