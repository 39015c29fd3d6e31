//! Calls of the host's own tools. Each is committed before it runs.

use super::Machine;
use crate::{
    error::Result,
    event::Body,
    session::{command::Outcome, records::HostCall},
};

impl Machine {
    /// The outcome is stored under the call's id, so a call that is resent gets the first one back.
    pub(super) fn host_call_began(&mut self, mut call: HostCall, attempt: String) -> Result<Outcome> {
        self.require_open()?;
        self.require_room(self.runtime.host_calls.len())?;
        call.began_at = self.now;
        let HostCall { call_id, server, tool, .. } = call.clone();
        self.emit(None, &Body::ToolCalled { call_id, server, tool });
        self.runtime.host_calls.push(call);
        Ok(Outcome::Pending(attempt))
    }

    pub(super) fn end_host_calls(&mut self, ok: bool, matches: impl Fn(&HostCall) -> bool) {
        let ended: Vec<_> = self.runtime.host_calls.extract_if(.., |call| matches(call)).collect();
        for HostCall { call_id, server, tool, began_at, .. } in ended {
            let duration_ms = self.now.saturating_sub(began_at);
            self.emit(None, &Body::ToolFinished { call_id, server, tool, ok, duration_ms });
        }
    }
}
