//! What the session's policy answers by itself.
//!
//! It denies at once. It allows only in `advance`, when the journal has been read to its head and
//! every deadline has fired, so that nothing is allowed for work that was to stop.

use std::path::PathBuf;

use super::{Machine, answer::Denier, state::Approval};
use crate::{
    context::{TEAM_SERVER, TEAM_TOOLS},
    event::{Answer, Body, Decision, Request, RequestKind, ToolCategory},
    session::{
        reach::{Reach, named_paths},
        records::RequestRecord,
    },
    settings::Approve,
    types::lock,
};

impl Machine {
    /// `allowed` says that the user's mode or an earlier answer allows it. Under `reads` and `none`, where
    /// those do not count, it says that it is a command that only reads.
    pub(super) fn decide(&mut self, record: RequestRecord, allowed: bool, mut paths: Vec<PathBuf>) {
        let (request, policy) = (&record.request, self.record.approve);
        let silent = !record.raised_by_core && self.is_gated_by_core(request);
        let reads = request.grants.is_none() && matches!(category(request), ToolCategory::Read | ToolCategory::Search);
        let allows = match policy {
            _ if request.kind == RequestKind::Question => false,
            _ if silent => true,
            Approve::All => true,
            Approve::Ask | Approve::None => allowed,
            Approve::Reads => reads || allowed,
        };
        match request.allow_once() {
            Some(_) if allows => {
                paths.extend(request.tool_call.iter().flat_map(|call| named_paths(call)));
                paths.retain(|_| policy != Approve::All);
                self.state.requests.add_approval(Approval { record, paths, silent });
            }
            None if allows && policy == Approve::All => self.raise(record),
            _ => self.ask_or_deny(record),
        }
    }

    /// Whether it is for a host's tool, on whose call the core decides when that arrives.
    fn is_gated_by_core(&self, request: &Request) -> bool {
        let (Some(server), Some(tool)) = (&request.server, &request.tool) else { return false };
        let shared = &self.binding.shared;
        let context = shared.merged_with(&self.record);
        if let Some(of_client) = context.client_server(server) {
            return of_client.tool_names.contains(tool);
        }
        if !context.host_servers().any(|name| name == server) {
            return false;
        }
        if server == TEAM_SERVER {
            return TEAM_TOOLS.contains(&tool.as_str());
        }
        // Some agents join the two names, so that another server's tool may look like this one's.
        lock(&shared.host_tools).get(server).is_some_and(|tools| tools.is_empty() || tools.contains(tool))
    }

    fn ask_or_deny(&mut self, record: RequestRecord) {
        if self.record.approve == Approve::Ask { self.raise(record) } else { self.deny(record) }
    }

    pub(super) fn deny(&mut self, record: RequestRecord) {
        let answer = record.request.deny_once();
        self.announce(&record.request, answer.as_ref());
        self.deliver(&record, answer);
    }

    pub(crate) fn paths_to_judge(&self) -> Option<Reach> {
        let approval = self.state.requests.next_to_judge()?;
        let descends = category(&approval.record.request) != ToolCategory::Read && !self.record.allow_state_in_cwd;
        let confined = self.record.approve == Approve::None;
        Some(Reach { cwd: self.record.cwd.clone(), paths: approval.paths.clone(), descends, confined })
    }

    pub(crate) fn paths_judged(&mut self, reach_state: bool) {
        if let Some(record) = self.state.requests.judge(!reach_state) {
            self.ask_or_deny(record);
            self.settle();
        }
    }

    pub(super) fn grant_approvals(&mut self) {
        // A subagent's requests outlive the turn, but a stop of the turn may still end the whole agent.
        if self.host.held || self.state.work.stop().is_some() {
            return;
        }
        for Approval { record, silent, .. } in self.state.requests.take_judged() {
            let answer = record.request.allow_once();
            if !silent {
                self.announce(&record.request, answer.as_ref());
            }
            self.deliver(&record, answer);
        }
        self.settle();
    }

    fn announce(&mut self, request: &Request, answer: Option<&Answer>) {
        let body = match request.kind {
            RequestKind::Question => {
                self.note_denial(request.subagent_id.as_deref(), Denier::Policy);
                let message = format!("the session's policy declined a question: {}", request.message);
                Body::Warning { message, source: Some("core".into()) }
            }
            RequestKind::Permission => {
                let action = answer.and_then(|answer| request.chosen(answer));
                Body::PermissionAuto {
                    option_id: action.map(|action| action.id.clone()),
                    decision: action.map_or(Decision::Cancel, |action| action.decision),
                    tool_call: request.tool_call.clone(),
                }
            }
        };
        self.publish(request.subagent_id.as_deref(), body);
    }
}

fn category(request: &Request) -> ToolCategory {
    request.tool_call.as_ref().map_or(ToolCategory::Other, |call| call.category)
}
