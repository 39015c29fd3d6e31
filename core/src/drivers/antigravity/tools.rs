//! Tool steps as cards, and the calls that Antigravity denied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::SERVER_PREFIX;
use crate::{
    driver::Step,
    drivers::json::Lenient,
    event::{Body, Decision, ToolCall, ToolCategory, ToolStatus},
};

/// How many calls, and how many tools, a turn keeps track of.
const LIMIT: usize = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Calls {
    /// The steps that have begun and not ended.
    open: BTreeSet<u64>,
    /// By tool, the step that ended with neither output nor error, as a denied one does. `None` if
    /// several did.
    silent: BTreeMap<String, Option<u64>>,
}

impl Calls {
    pub(super) fn update(&mut self, index: u64, update: &Value, step: &mut Step<'_>) {
        let info = &update["tool_info"];
        let Some(name) = update["tool_name"].name().or(info["name"].name()) else { return };
        let (parameters, error) = (&info["parameters"], &info["error"]);
        let mut call = card(index, name, parameters);
        call.status = match update["state"].text() {
            Some("ACTIVE") => ToolStatus::InProgress,
            Some("DONE") if error.is_null() => ToolStatus::Completed,
            Some("DONE" | "ERROR") => ToolStatus::Failed,
            _ => return,
        };
        let is_new = !self.open.remove(&index);
        if call.status.is_terminal() {
            let printed = info["output"].string().map(|output| match call.category {
                ToolCategory::Execute => output.replace("\r\n", "\n"),
                _ => output,
            });
            if let (ToolCategory::Execute, Some(text)) = (call.category, printed.clone()) {
                step.emit(None, Body::CommandOutput { call_id: call.call_id.clone(), text });
            }
            let reason = error["message"].text().or(error.as_str()).map(str::to_owned);
            call.output = printed.into_iter().chain(reason).reduce(|printed, reason| printed + "\n" + &reason);
            if call.status == ToolStatus::Completed && call.output.is_none() && self.silent.len() < LIMIT {
                self.silent.entry(name.to_owned()).and_modify(|only| *only = None).or_insert(Some(index));
            }
        } else if self.open.len() < LIMIT {
            self.open.insert(index);
        }
        if is_new || call.status.is_terminal() {
            emit(call, is_new, parameters, step);
        }
    }

    /// A denial names only its tool, so it corrects a card only where one call alone can be meant.
    pub(super) fn report_denials(&mut self, denials: &[Value], step: &mut Step<'_>) {
        let mut names = BTreeSet::new();
        for denial in denials {
            let name = denial["display_name"].name().or(denial["action"].name()).unwrap_or("an action");
            names.insert(name);
            let mut matching = self.silent.extract_if(.., |tool, _| tool.replace('_', "").eq_ignore_ascii_case(name));
            let tool_call = matching.next().and_then(|(tool, index)| {
                Some(Box::new(ToolCall { status: ToolStatus::Failed, ..card(index?, &tool, &Value::Null) }))
            });
            if let Some(call) = tool_call.clone() {
                step.emit(None, Body::ToolCall(call));
            }
            step.emit(None, Body::PermissionAuto { tool_call, option_id: None, decision: Decision::Deny });
        }
        if !names.is_empty() {
            let names = Vec::from_iter(names).join(", ");
            step.warn(format!("Antigravity cannot ask, and denied what its mode does not allow: {names}"));
        }
    }
}

fn emit(call: ToolCall, is_new: bool, parameters: &Value, step: &mut Step<'_>) {
    let (call_id, status) = (call.call_id.clone(), call.status);
    let companion = match call.category {
        ToolCategory::WebSearch if is_new => call.title.clone().map(|query| Body::WebSearch { call_id, query }),
        ToolCategory::Mcp => {
            let server =
                parameters["ServerName"].text().map(|name| name.strip_prefix(SERVER_PREFIX).unwrap_or(name).to_owned());
            let names = server.zip(parameters["ToolName"].string());
            names.map(|(server, tool)| Body::McpTool { call_id, server, tool, status })
        }
        _ => None,
    };
    step.emit(None, Body::ToolCall(Box::new(call)));
    if let Some(companion) = companion {
        step.emit(None, companion);
    }
}

fn card(index: u64, name: &str, parameters: &Value) -> ToolCall {
    const TITLES: [&str; 9] =
        ["CommandLine", "TargetFile", "AbsolutePath", "Url", "Query", "query", "Pattern", "DirectoryPath", "ToolName"];
    ToolCall {
        call_id: format!("step-{index}"),
        name: name.to_owned(),
        category: category(name),
        title: TITLES.iter().find_map(|key| parameters[key].string()),
        input: (!parameters.is_null()).then(|| parameters.clone()),
        ..ToolCall::default()
    }
}

fn category(name: &str) -> ToolCategory {
    match name {
        "run_command" | "send_command_input" | "command_status" => ToolCategory::Execute,
        "write_to_file" | "replace_file_content" | "multi_replace_file_content" | "sed_file" | "notebook_edit" => {
            ToolCategory::Edit
        }
        "view_file" | "read_resource" | "list_resources" => ToolCategory::Read,
        "list_dir" | "find_by_name" | "grep_search" => ToolCategory::Search,
        "read_url_content" | "read_browser_page" => ToolCategory::Fetch,
        "search_web" => ToolCategory::WebSearch,
        "call_mcp_tool" => ToolCategory::Mcp,
        _ => ToolCategory::Other,
    }
}
