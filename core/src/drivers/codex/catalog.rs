//! The model catalog, which decides the version of Codex's subagents. Only v1 takes direct messages.

use std::time::Duration;

use serde_json::{Value, json};

use super::context::toml;
use crate::{
    driver::Launch,
    drivers::{context::write, query},
    error::Result,
};

const FILE: &str = "codex-models.json";
const VERSION: &str = "multi_agent_version";
const TIMEOUT: Duration = Duration::from_secs(10);

/// Points the launch at a private copy of the catalog in which every model has v1. Where this
/// Codex has no such catalog, the launch is left alone and the result is a warning.
pub(super) fn select_first_subagents(launch: &mut Launch<'_>) -> Result<Option<String>> {
    match query::print(launch, &["debug", "models"], TIMEOUT).and_then(|printed| rewrite(&printed)) {
        Ok(None) => {}
        Ok(Some(catalog)) => {
            let path = toml(&write(&launch.directory()?, FILE, &catalog)?);
            launch.args(["-c".to_owned(), format!("model_catalog_json={path}")]);
        }
        Err(why) => return Ok(Some(format!("Codex's subagents may not take messages: `codex debug models` {why}"))),
    }
    Ok(None)
}

/// The catalog with v1 in place of v2, or `None` if it is that already.
pub(super) fn rewrite(printed: &[u8]) -> Result<Option<String>, &'static str> {
    let mut catalog: Value = serde_json::from_slice(printed).unwrap_or_default();
    let models = catalog.get_mut("models").and_then(Value::as_array_mut).ok_or("printed no catalog")?;
    let mut versions: Vec<_> =
        models.iter_mut().filter_map(|model| model.get_mut(VERSION)).filter(|version| !version.is_null()).collect();
    if versions.is_empty() || versions.iter().any(|version| **version != "v1" && **version != "v2") {
        return Err("names other subagent versions than v1 and v2");
    }
    if versions.iter().all(|version| **version == "v1") {
        return Ok(None);
    }
    versions.iter_mut().for_each(|version| **version = json!("v1"));
    Ok(Some(catalog.to_string()))
}
