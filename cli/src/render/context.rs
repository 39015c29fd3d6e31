//! A session's context, and what became of its items.

use supermux_core::{
    Context,
    event::{ChangeRoute, ChangedItem, DroppedItem, ItemOp},
};

use super::status::fields;
use crate::{failure::Result, output::Output, style};

pub(crate) fn whole(output: &mut Output, context: &Context) -> Result<()> {
    if context.is_empty() {
        return output.note(style::QUIET, "the session has no context of its own");
    }
    fields(output, context.skills.iter().map(|folder| ("skills", folder.display().to_string())))?;
    fields(output, context.plugins.iter().map(|folder| ("plugin", folder.display().to_string())))?;
    for server in &context.mcp_servers {
        let command =
            server.command.as_ref().map_or(" (the host's)".into(), |words| format!("={}", shell_words::join(words)));
        fields(output, [("mcp", format!("{}{command}", server.name))])?;
    }
    fields(output, context.instructions.iter().map(|text| ("instructions", text.clone())))
}

pub(crate) fn change(ChangedItem { op, item, how, reason, .. }: &ChangedItem) -> String {
    let done = if *op == ItemOp::Add { "added" } else { "removed" };
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    match how {
        ChangeRoute::Live => format!("{item} was {done}, live"),
        ChangeRoute::Reload => format!("{item} was {done}, for the agent's next process{reason}"),
        _ => format!("{item} was not {done}{reason}"),
    }
}

pub(super) fn dropped(items: &[DroppedItem]) -> String {
    let line = |DroppedItem { item, reason, .. }: &DroppedItem| format!("warning: {item} is left out: {reason}");
    items.iter().map(line).collect::<Vec<_>>().join("\n")
}
