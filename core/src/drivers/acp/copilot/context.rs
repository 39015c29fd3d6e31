//! A session's context, as Copilot's flags.

use serde_json::json;

use crate::{
    driver::Launch,
    drivers::context::{CALL_TIMEOUT, server_table, write},
    error::Result,
};

pub(super) fn give(launch: &mut Launch<'_>) -> Result<()> {
    let context = launch.context().clone();
    if !context.mcp_servers.is_empty() {
        let local = json!({"type": "local", "tools": ["*"], "timeout": CALL_TIMEOUT.as_secs() * 1000});
        let config = json!({"mcpServers": server_table(&context.mcp_servers, |_| local.clone())});
        let path = write(&launch.directory()?, "mcp.json", &config.to_string())?;
        launch.args([format!("--additional-mcp-config=@{path}")]);
        launch.args(context.trusted_servers().iter().map(|name| format!("--allow-tool={name}")));
    }
    Ok(())
}
