//! What the tests of several drivers share.

use serde_json::Value;

use crate::{
    driver::{Output, TurnEnd, rig::Rig},
    event::Body,
};

pub(super) fn with(mut frame: Value, fields: Value) -> Value {
    frame.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    frame
}

pub(super) fn ends(rig: &Rig) -> Vec<TurnEnd> {
    let end = |output: &Output| if let Output::EndTurn(end) = output { Some(end.clone()) } else { None };
    rig.outputs.iter().filter_map(end).collect()
}

pub(super) fn bodies(rig: &Rig) -> Vec<Body> {
    let body = |output: &Output| if let Output::Emit { body, .. } = output { Some(body.clone()) } else { None };
    rig.outputs.iter().filter_map(body).collect()
}
