//! The driver on recorded and on made-up frames.

mod any_order;
mod opening;
mod quirks;
mod transcripts;

use serde_json::{Value, json};

use super::Claude;
use crate::{
    driver::{Output, TurnEnd, rig::Rig},
    drivers::testing::*,
    event::Body,
};

/// A driver that has finished its handshake.
fn ready() -> Rig {
    let mut rig = Rig::start(Claude::default());
    grant(&mut rig, json!({}));
    grant(&mut rig, json!({}));
    assert_eq!(rig.take().last(), Some(&Output::Ready));
    rig
}

/// A driver whose prompt `p1` Claude Code has begun to work on.
fn working() -> Rig {
    let mut rig = ready();
    rig.prompt("p1", "Hello");
    rig.frame(&lifecycle("p1", "started"));
    rig.frame(&system("init", json!({})));
    rig.take();
    rig
}

/// Gives the driver's newest request that reply, and returns the request.
fn grant(rig: &mut Rig, reply: Value) -> Value {
    settle(rig, json!({ "subtype": "success", "response": reply }))
}

fn refuse(rig: &mut Rig, error: &str) -> Value {
    settle(rig, json!({ "subtype": "error", "error": error }))
}

fn settle(rig: &mut Rig, mut response: Value) -> Value {
    let mut request = rig.written().pop().unwrap();
    response["request_id"] = request["request_id"].take();
    rig.frame(&json!({ "type": "control_response", "response": response }));
    request["request"].take()
}

fn system(subtype: &str, fields: Value) -> Value {
    with(json!({ "type": "system", "subtype": subtype }), fields)
}

fn lifecycle(uuid: &str, state: &str) -> Value {
    json!({ "type": "command_lifecycle", "command_uuid": uuid, "state": state })
}

fn result(uuid: &str) -> Value {
    json!({ "type": "result", "subtype": "success", "terminal_reason": "completed", "user_message_uuids": [uuid] })
}
