//! An agent's access connections, as keys of a file.

use supermux_accounts::Connection;

use super::file::Value;
use crate::error::Result;

const KEYS: &[&str] =
    &["type", "env", "env-file", "project", "provider", "base-url", "wire-api", "api-version", "wire-model"];

pub(super) fn connections(list: &Value<'_>, agent: &str) -> Result<Vec<Connection>> {
    list.each().iter().map(|entry| connection(entry, agent)).collect()
}

fn connection(entry: &Value<'_>, agent: &str) -> Result<Connection> {
    let fields = entry.fields(KEYS)?;
    let kind = fields.read("type", Value::choice)?.ok_or_else(|| entry.fault("a connection needs the key `type`"))?;
    let text = |key| fields.read(key, |value| value.text().map(str::to_owned));
    // A relative path starts at each session's project, and so stays as it is.
    let path = |key| {
        fields.read(key, |value| match value.text()? {
            text if text.starts_with('~') => value.path(),
            text => Ok(text.into()),
        })
    };
    let mut connection = Connection::new(kind);
    (connection.env, connection.env_file, connection.project) = (text("env")?, path("env-file")?, path("project")?);
    (connection.provider, connection.base_url) = (text("provider")?, text("base-url")?);
    (connection.api_version, connection.wire_model) = (text("api-version")?, text("wire-model")?);
    connection.wire_api = fields.read("wire-api", Value::choice)?;
    entry.blame(connection.check(agent)).map(|()| connection)
}
