//! Keeps the errands running that the committed state calls for.

use std::{collections::HashMap, sync::Weak};

use tokio::task::{AbortHandle, JoinSet};

use super::Actor;
use crate::session::{
    engine::Engine,
    errand::{Admission, Errand, Report},
};

pub(super) struct Errands {
    engine: Weak<Engine>,
    running: HashMap<Errand, AbortHandle>,
    tasks: JoinSet<(Errand, Report)>,
}

impl Errands {
    pub(super) fn new(engine: Weak<Engine>) -> Self {
        Self { engine, running: HashMap::new(), tasks: JoinSet::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Cancel-safe. `None` when none runs.
    pub(super) async fn next_report(&mut self) -> Option<Report> {
        loop {
            if let Ok((errand, report)) = self.tasks.join_next().await?
                && self.running.remove(&errand).is_some()
            {
                return Some(report);
            }
        }
    }
}

impl Actor {
    pub(super) fn run_errands(&mut self) {
        let (due, Errands { engine, running, tasks }) = (self.machine.errands(), &mut self.errands);
        running.extract_if(|errand, _| !due.contains(errand)).for_each(|(_, task)| task.abort());
        for errand in due {
            let Some(engine) = engine.upgrade().filter(|_| !running.contains_key(&errand)) else { continue };
            let admission = self.machine.order_of(&errand).map(|(order, lineage)| Admission {
                order,
                lineage,
                parent: self.slot.id.clone(),
                environment: self.environment.clone(),
            });
            running.insert(
                errand.clone(),
                tasks.spawn(async move { (errand.clone(), errand.run(engine, admission).await) }),
            );
        }
    }
}
