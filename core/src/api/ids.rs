//! Finding ids by their beginning.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Method;
use crate::{error::Result, model::Ids, session::Engine};

/// The ids that begin with a prefix: the first 20 of each sort, in alphabetical order.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct FindIds {
    pub(crate) prefix: String,
}

impl Method for FindIds {
    const NAME: &str = "ids.find";
    type Output = Ids;

    async fn run(self, engine: &Arc<Engine>) -> Result<Ids> {
        let read = engine.services.store.read(move |store| {
            let [sessions, tasks, requests] = store.ids_with_prefix(&self.prefix, Ids::MAX)?;
            Ok(Ids {
                sessions: sessions.iter().map(|id| id.parse()).collect::<Result<_>>()?,
                tasks: tasks.iter().map(|id| id.as_str().into()).collect(),
                requests: requests.iter().map(|id| id.as_str().into()).collect(),
            })
        });
        read.await
    }
}
