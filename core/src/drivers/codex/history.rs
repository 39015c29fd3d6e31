//! The turns of the conversation, as Codex has stored them.

use serde_json::{Value, json};

use super::{
    State, items,
    rpc::{Call, Outcome},
};
use crate::{
    driver::{HistoryPage, HistoryTurn, OperationId, Reply, Step},
    drivers::json::Lenient,
    error::{Error, ErrorCode, Result},
};

impl State {
    pub(super) fn list_turns(&mut self, id: OperationId, cursor: Option<&str>, limit: u32, step: &mut Step<'_>) {
        let params = json!({
            "threadId": self.thread_id,
            "cursor": cursor,
            "limit": limit,
            "itemsView": "full",
            "sortDirection": "asc",
        });
        self.calls.send(Call::History(id), "thread/turns/list", params, step);
    }
}

pub(super) fn page(outcome: Outcome<'_>) -> Result<Reply> {
    let turn = |turn: &Value| {
        let items = turn["items"].list().iter().flat_map(items::finished).collect();
        Some(HistoryTurn { id: turn["id"].string()?, items })
    };
    let page = match outcome {
        Ok(result) => HistoryPage {
            turns: result["data"].list().iter().filter_map(turn).collect(),
            next_cursor: result["nextCursor"].string(),
        },
        Err(reason) if reason.contains("not materialized yet") => HistoryPage::default(),
        Err(reason) => {
            let code = if reason.contains("invalid cursor") { ErrorCode::InvalidInput } else { ErrorCode::AgentError };
            return Err(Error::new(code, format!("Codex could not list the turns: {reason}")));
        }
    };
    Ok(Reply::History(page))
}
