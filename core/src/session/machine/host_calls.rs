//! Calls of the host's own tools. The policy decides on each, and each is committed before it runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Machine, commands::Ticket};
use crate::{
    driver::Ask,
    error::{Error, ErrorCode, Result},
    event::{Action, Answer, Body, Decision, RequestOutcome, Scope, ToolCall, ToolCategory, ToolStatus},
    session::records::RequestRecord,
};

/// A call of a host's tool that the session's policy must allow.
pub(crate) struct Authorize {
    pub(crate) call: ToolCall,
    pub(crate) message: String,
    /// The user may allow the tool for the whole session.
    pub(crate) may_last: bool,
}

impl Authorize {
    pub(crate) fn new(call_id: &str, server: &str, tool: &str, input: Value) -> Self {
        let call = ToolCall {
            call_id: call_id.to_owned(),
            name: format!("mcp__{server}__{tool}"),
            category: ToolCategory::Mcp,
            status: ToolStatus::Pending,
            server: Some(server.to_owned()),
            tool: Some(tool.to_owned()),
            input: Some(input),
            ..ToolCall::default()
        };
        Self { call, message: format!("Call the tool {tool} of {server}"), may_last: true }
    }
}

/// A running call of a host's tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HostCall {
    pub(crate) call_id: String,
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) began_at: u64,
    /// It began since the session was loaded, so its end is sure to be told.
    #[serde(skip)]
    pub(crate) is_watched: bool,
}

impl Machine {
    pub(super) fn authorize(&mut self, authorize: Authorize) -> Result<Ticket<()>> {
        self.require_work()?;
        let Authorize { call, message, may_last } = authorize;
        let mut actions = vec![Action::new("allow", "Allow", Decision::Allow, Some(Scope::Once))];
        actions.extend(may_last.then(|| {
            Action::new("allow_session", "Allow this tool for the session", Decision::Allow, Some(Scope::Session))
        }));
        actions.push(Action::new("deny", "Deny", Decision::Deny, Some(Scope::Once)));

        let call = serde_json::from_str(&self.mask.apply(&crate::types::to_json(&call))).unwrap_or(call);
        let by_mode = self.binding.agent.driver.decide_host_tools(&self.wanted.setup);
        let (ticket, key, tool_call) = (self.ids.uuid(), call.call_id.clone(), Some(Box::new(call)));
        let ask = Ask { key, memo: ticket.clone().into(), message, actions, tool_call, ..Ask::default() };
        let record = RequestRecord { raised_by_core: true, ..self.record_of(ask) };
        let remembered = may_last && self.state.requests.is_tool_allowed(&record.request);
        match by_mode {
            Some(Decision::Deny) => self.deny(record),
            _ => self.decide(record, remembered || by_mode == Some(Decision::Allow), Vec::new()),
        }
        Ok(Ticket::new(ticket))
    }

    /// Stores the decision for the call that waits on it.
    pub(super) fn decide_call(&mut self, record: &RequestRecord, answer: Option<&Answer>) {
        let request = &record.request;
        let refusal = |why: String| Err(Error::new(ErrorCode::NotAllowed, why));
        let result = match (answer.and_then(|answer| request.chosen(answer)), answer) {
            (Some(action), _) if action.decision == Decision::Allow => {
                if action.scope == Some(Scope::Session) {
                    self.state.requests.allow_tool(request);
                }
                Ok(())
            }
            (_, Some(Answer::Action { message: Some(message), .. })) => refusal(format!("it was denied: {message}")),
            (Some(_), _) => refusal("it was denied".into()),
            (None, _) => refusal("its request was cancelled".into()),
        };
        self.store_result(record.memo.as_str().unwrap_or_default().to_owned(), result);
    }

    /// The agent no longer waits for that call, whether or not it ever ran.
    pub(super) fn end_host_call(&mut self, call_id: &str, ok: bool) {
        self.close_requests(RequestOutcome::Cancelled, |record| record.raised_by_core && record.key == call_id);
        self.end_host_calls(ok, |call| call.call_id == call_id);
    }

    /// The agent does something that somebody asked for, and has not been told to stop.
    pub(super) fn has_work(&self) -> bool {
        let is_overdue = self.current_task().is_some_and(|task| task.deadline_at.is_some_and(|due| due <= self.now));
        let process = &self.state.process;
        match self.state.work.open_turn() {
            _ if is_overdue || !self.is_listening() => false,
            Some(turn) if !turn.is_running() => false,
            Some(turn) if !turn.is_unsent() => true,
            _ => {
                self.state.subagents.any_runs()
                    || process.has_activities()
                    || process.is(|agent| !agent.background.is_empty())
            }
        }
    }

    fn require_work(&self) -> Result<()> {
        self.require_open()?;
        if self.has_work() {
            return Ok(());
        }
        Err(Error::new(ErrorCode::SessionNotRunning, "the session has no work in progress"))
    }

    pub(super) fn begin_host_call(&mut self, mut call: HostCall) -> Result<()> {
        self.require_work()?;
        self.require_room(self.state.host_calls.len())?;
        call.began_at = self.now;
        let HostCall { call_id, server, tool, .. } = call.clone();
        self.emit(None, &Body::ToolCalled { call_id, server, tool });
        self.state.host_calls.push(call);
        Ok(())
    }

    pub(super) fn continue_host_call(&mut self, call_id: &str) -> bool {
        let has_work = self.require_work().is_ok();
        let call = self.state.host_calls.iter_mut().find(|call| has_work && call.call_id == call_id);
        call.map(|call| call.is_watched = true).is_some()
    }

    pub(super) fn end_host_calls(&mut self, ok: bool, matches: impl Fn(&HostCall) -> bool) {
        let ended: Vec<_> = self.state.host_calls.extract_if(.., |call| matches(call)).collect();
        for HostCall { call_id, server, tool, began_at, .. } in ended {
            let duration_ms = self.now.saturating_sub(began_at);
            self.emit(None, &Body::ToolFinished { call_id, server, tool, ok, duration_ms });
        }
    }
}
