//! Requests from the agent, and who answers them.

use super::{Machine, answer::Denier};
use crate::{
    driver::{Ask, Edit, ReasonRoute},
    event::{Answer, Body, Decision, FileDiff, Request, RequestKind, RequestOutcome, Scope, TaskState},
    id::RequestId,
    model::SendOptions,
    prompt::{Prompt, title_of},
    session::records::RequestRecord,
    store::Change,
    types::to_json,
};

impl Machine {
    pub(super) fn ask(&mut self, ask: Ask) {
        if self.state.requests.all().any(|record| !record.raised_by_core && record.key == ask.key) {
            return;
        }
        let (only_reads, allowed_by_mode, paths) = (ask.only_reads, ask.allowed_by_mode, ask.paths.clone());
        let record = self.record_of(ask);
        let is_read_only = self.record.approve.is_read_only();
        let allowed = if is_read_only {
            only_reads
        } else {
            allowed_by_mode || self.state.requests.is_call_allowed(&record.request)
        };
        let stopping = self.state.work.turn().is_some_and(|turn| !turn.is_running());
        if stopping && record.request.subagent_id.is_none() {
            self.deliver(&record, None);
        } else {
            self.decide(record, allowed, paths);
        }
    }

    pub(super) fn record_of(&mut self, ask: Ask) -> RequestRecord {
        let Ask { key, memo, speaker, message, actions, grants, tool_call, questions, edits, reason_route, .. } = ask;
        let request = Request {
            id: self.ids.id(),
            session_id: self.record.session_id.clone(),
            task_id: self.state.work.current_task().cloned(),
            subagent_id: speaker,
            kind: if questions.is_empty() { RequestKind::Permission } else { RequestKind::Question },
            message,
            actions,
            grants,
            server: tool_call.as_ref().and_then(|call| call.server.clone()),
            tool: tool_call.as_ref().and_then(|call| call.tool.clone()),
            tool_call,
            questions,
        };
        RequestRecord { request, key, memo, outcome: None, answer: None, raised_by_core: false, edits, reason_route }
    }

    /// Gives the answer to whoever asked. `None` cancels.
    pub(super) fn deliver(&mut self, record: &RequestRecord, answer: Option<Answer>) {
        if record.raised_by_core {
            self.decide_call(record, answer.as_ref());
        } else {
            self.state.requests.add_answer(record.memo.clone(), answer);
        }
    }

    /// Leaves it to the host.
    pub(super) fn raise(&mut self, record: RequestRecord) {
        if !record.edits.is_empty() {
            return self.state.requests.add_preview(record);
        }
        if self.state.requests.pending().len() >= self.limits.max_pending {
            self.warn(format!(
                "{} requests wait already, so one more was cancelled",
                self.state.requests.pending().len()
            ));
            return self.deliver(&record, None);
        }
        let Request { id: request_id, subagent_id, kind, message, actions, grants, tool_call, questions, .. } =
            record.request.clone();
        let body = match kind {
            RequestKind::Permission => Body::PermissionRequest { request_id, message, actions, grants, tool_call },
            RequestKind::Question => Body::UserQuestion { request_id, questions },
        };
        self.emit(subagent_id.as_deref(), &body);
        self.store_request(&record);
        self.state.requests.add_pending(record);
        self.follow_requests();
    }

    pub(crate) fn edits_to_preview(&self) -> Vec<Edit> {
        self.state.requests.next_preview().map(|record| record.edits.clone()).unwrap_or_default()
    }

    pub(crate) fn edits_previewed(&mut self, diffs: Vec<FileDiff>) {
        let Some(mut record) = self.state.requests.take_preview() else { return };
        record.edits.clear();
        if let Some(call) = &mut record.request.tool_call {
            let own = |diff: FileDiff| FileDiff {
                call_id: call.call_id.clone(),
                diff: self.mask.apply(&diff.diff).into_owned(),
                ..diff
            };
            let diffs: Vec<_> = diffs.into_iter().map(own).collect();
            call.diffs.extend(diffs);
        }
        self.raise(record);
        self.settle();
    }

    pub(super) fn respond(&mut self, id: &RequestId, answer: Answer) -> bool {
        let pending = self.state.requests.pending().iter().find(|pending| pending.request.id == *id).cloned();
        let is_resolved = self.resolve(id, RequestOutcome::Answered, Some(answer.clone())).is_some();
        pending.iter().for_each(|record| self.pass_on_reason(record, &answer));
        is_resolved
    }

    /// Tells the model why a person has denied its call, unless the answer itself carries that.
    fn pass_on_reason(&mut self, record: &RequestRecord, answer: &Answer) {
        let (request, route) = (&record.request, record.reason_route);
        let (Answer::Action { message: Some(reason), .. }, Some(action)) = (answer, request.chosen(answer)) else {
            return;
        };
        if reason.trim().is_empty()
            || action.decision == Decision::Allow
            || record.raised_by_core
            || route == ReasonRoute::Answer
        {
            return;
        }
        let prompt =
            Prompt::from(format!("[supermux] The user denied {:?}, and says: {reason}", title_of(&request.message)));
        let goes_on = route == ReasonRoute::Steer && action.decision == Decision::Deny;
        if self.state.work.current_task().is_none() {
            self.admit(prompt, &SendOptions::default(), true);
        } else if self.state.work.waiting().is_some() || (goes_on && self.steerable_task().is_ok()) {
            self.steer(prompt);
        } else {
            self.state.denial_reasons.push(prompt);
        }
    }

    pub(super) fn expire(&mut self, id: &RequestId) {
        let request = self.state.requests.pending().iter().find(|pending| pending.request.id == *id);
        let denial = request.and_then(|pending| pending.request.deny_once());
        self.resolve(id, RequestOutcome::Expired, denial);
    }

    pub(super) fn withdraw(&mut self, key: &str) {
        let matches = |record: &RequestRecord| record.key == key && !record.raised_by_core;
        self.state.requests.take_unraised(matches);
        let Some(record) = self.state.requests.take_pending(matches) else { return };
        self.retire(record, RequestOutcome::Cancelled, None);
    }

    /// Settles the matching requests without an answer, and cancels them at the agent.
    pub(super) fn close_requests(&mut self, outcome: RequestOutcome, matches: impl Fn(&RequestRecord) -> bool) {
        self.state.requests.take_unraised(&matches).iter().for_each(|record| self.deliver(record, None));
        while let Some(pending) = self.state.requests.pending().iter().find(|pending| matches(pending)) {
            self.resolve(&pending.request.id.clone(), outcome, None);
        }
    }

    /// The core's own requests stay, since it cannot tell which speaker called a tool.
    pub(super) fn close_requests_of(&mut self, speaker: Option<&str>) {
        self.close_requests(RequestOutcome::Cancelled, |record| {
            !record.raised_by_core && record.request.subagent_id.as_deref() == speaker
        });
    }

    fn resolve(&mut self, id: &RequestId, outcome: RequestOutcome, answer: Option<Answer>) -> Option<()> {
        let record = self.state.requests.take_pending(|pending| pending.request.id == *id)?;
        self.deliver(&record, answer.clone());
        self.retire(record, outcome, answer);
        Some(())
    }

    fn retire(&mut self, mut record: RequestRecord, outcome: RequestOutcome, answer: Option<Answer>) {
        let action = answer.as_ref().and_then(|answer| record.request.chosen(answer));
        let is_denial = action.is_some_and(|action| action.decision != Decision::Allow);
        if is_denial {
            self.count_denial();
        } else if action.is_some_and(|action| action.scope == Some(Scope::Session)) && !record.raised_by_core {
            self.state.requests.allow_call(&record.request);
        }
        if is_denial || answer == Some(Answer::Decline) {
            let denier = if outcome == RequestOutcome::Answered { Denier::Person } else { Denier::Policy };
            self.note_denial(record.request.subagent_id.as_deref(), denier);
        }
        let (request_id, action_id) = (record.request.id.clone(), action.map(|action| action.id.clone()));
        self.emit(record.request.subagent_id.as_deref(), &Body::RequestResolved { request_id, outcome, action_id });
        (record.outcome, record.answer) = (Some(outcome), answer);
        self.store_request(&record);
        self.follow_requests();
    }

    fn store_request(&mut self, record: &RequestRecord) {
        let (id, pending) = (record.request.id.clone(), record.outcome.is_none());
        self.next.changes.push(Change::Request { id, pending, json: to_json(record) });
        self.next.revised = true;
    }

    pub(super) fn follow_requests(&mut self) {
        let Some(id) = self.state.work.current_task().cloned() else { return };
        let otherwise = if self.state.work.waiting().is_some() { TaskState::Waiting } else { TaskState::Running };
        let waits = self.state.requests.pending().iter().any(|pending| pending.request.task_id.as_ref() == Some(&id));
        self.tasks
            .update(&id, self.now, |task| task.state = if waits { TaskState::AwaitingApproval } else { otherwise });
    }

    pub(super) fn count_denial(&mut self) {
        if let Some(id) = self.state.work.current_task().cloned() {
            self.tasks.update(&id, self.now, |task| task.denied = task.denied.saturating_add(1));
        }
    }
}
