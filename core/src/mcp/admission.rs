//! What must happen before a host's tool runs: the policy allows the call, and the call is committed.

use std::sync::Arc;

use serde_json::Value;

use super::{Call, HostServer, client_calls::Source};
use crate::{
    error::{Error, Result},
    methods::{Backend, CallGuard},
    model::ToolAccess,
    session::{
        Envelope, Key,
        commands::{Authorize, BeginHostCall, ContinueHostCall, HostCall},
    },
    settings::Approve,
};

pub(super) struct Gate {
    pub(super) backend: Arc<Backend>,
    /// Who has connected.
    pub(super) caller: Call,
    pub(super) policy: Approve,
    pub(super) group: Option<String>,
    pub(super) server: HostServer,
}

pub(super) enum Admission {
    /// The team's tools have no guard: they only ask the core, which stops what they began.
    Run(Box<Call>, Option<Arc<CallGuard>>),
    /// An earlier host began it, and what came of that is unknown.
    Repeated,
}

impl Gate {
    pub(super) async fn admit(&self, call_id: &str, mut tool: String, arguments: Value) -> Result<Admission> {
        let Self { backend, caller, policy, group, server } = self;
        let (engine, session) = (&backend.engine, &caller.session_id);
        engine.released().await;
        let terms = server.terms_of(&tool);
        tool.truncate(tool.floor_char_boundary(128));
        let (access, repeatable) = terms.ok_or_else(|| Error::invalid_input(format!("there is no tool {tool}")))?;
        if access == ToolAccess::Writes || (access == ToolAccess::Reads && *policy == Approve::None) {
            engine.authorize(session, Authorize::new(call_id, server.name(), &tool, arguments)).await?;
        }

        let source = Source { sessions: engine.line_of(session).await?, group: group.clone() };
        let key = Key { name: format!("call {call_id}"), digest: String::new() };
        // It waits for an absent client uncommitted, so that a crash meanwhile leaves no doubt that it never ran.
        if server.is_clients && engine.stored_reply::<String>(session, Some(&key)).await?.is_none() {
            backend.client_calls.wait_for_taker(&source).await;
        }

        // Before the commit, so that a stop which comes after it is sure to see the call.
        let guard = (!server.replays).then(|| backend.running_calls.begin(&tool, source.sessions.clone()));
        let was_begun = !self.commit(call_id, tool, key).await? && !server.replays;
        let may_go_on = repeatable || server.is_clients;
        if was_begun && !(may_go_on && engine.submit(session, ContinueHostCall(call_id.to_owned())).await?) {
            return Ok(Admission::Repeated);
        }

        let record = engine.record(session).await?;
        let call = Call {
            call_id: call_id.to_owned(),
            task_id: record.active_task_id,
            metadata: record.metadata.into(),
            open_call: server.is_clients.then(|| backend.client_calls.open(call_id, source, was_begun).into()),
            ..caller.clone()
        };
        Ok(Admission::Run(Box::new(call), guard))
    }

    /// False if an earlier host has committed it.
    async fn commit(&self, call_id: &str, tool: String, key: Key) -> Result<bool> {
        let (call_id, server) = (call_id.to_owned(), self.server.name().to_owned());
        let call = HostCall { call_id, server, tool, began_at: 0, is_watched: true };
        let attempt = uuid::Uuid::new_v4().to_string();
        let mail = Envelope::from(BeginHostCall { call, attempt: attempt.clone() }).with_key(Some(key));
        Ok(self.backend.engine.submit(&self.caller.session_id, mail).await? == attempt)
    }
}
