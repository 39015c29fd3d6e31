//! What one session does in another on behalf of its task's children.
//!
//! A session never waits for another. Its stored children say which jobs are due. Each job runs beside the actor
//! and comes back with a report. All can be repeated, so after a crash they simply start again.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};

use super::{Actor, load::stored_response};
use crate::{
    error::{Error, ErrorCode, Result},
    event::UsageTotals,
    id::{SessionId, TaskId},
    model::{Environment, Receipt, SendOptions, TaskSnapshot},
    session::{
        channel::{Envelope, Json, Key, Mail},
        machine::{
            Child, ChildSpec, DelegationJob, DelegationReport,
            commands::{Cancel, Dismiss, Response, SendPrompt, ShutDown},
        },
        records::Lineage,
        system::Shared,
    },
    store::{self, Reader},
    types::to_json,
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LAST_RETRY: Duration = Duration::from_secs(4);
/// How much of a task's text goes to a model.
const REPORT_BYTES: usize = 100 << 10;

/// The other sessions of the host.
pub(crate) trait Peers: Send + Sync {
    fn post<'a>(&'a self, session: &'a SessionId, mail: Mail) -> BoxFuture<'a, Result<Json>>;
    /// Waits until `holds`, or the task has ended.
    fn watch<'a>(
        &'a self,
        task: &'a TaskId,
        holds: &'a (dyn Fn(&TaskSnapshot) -> bool + Sync),
    ) -> BoxFuture<'a, Result<TaskSnapshot>>;
}

pub(super) struct Delegation {
    peers: Weak<dyn Peers>,
    /// Dropping a job's sender ends it.
    running: BTreeMap<DelegationJob, oneshot::Sender<()>>,
    reporter: mpsc::UnboundedSender<(DelegationJob, DelegationReport)>,
    reports: mpsc::UnboundedReceiver<(DelegationJob, DelegationReport)>,
}

impl Delegation {
    pub(super) fn new(peers: Weak<dyn Peers>) -> Self {
        let (reporter, reports) = mpsc::unbounded_channel();
        Self { peers, running: BTreeMap::new(), reporter, reports }
    }

    pub(super) fn peers(&self) -> Option<Arc<dyn Peers>> {
        self.peers.upgrade()
    }

    pub(super) fn weak_peers(&self) -> &Weak<dyn Peers> {
        &self.peers
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Cancel-safe. `None` when no job runs.
    pub(super) async fn next_report(&mut self) -> Option<DelegationReport> {
        while !self.is_idle() {
            let (job, report) = self.reports.recv().await?;
            if self.running.remove(&job).is_some() {
                return Some(report);
            }
        }
        None
    }
}

impl Actor {
    /// Keeps just those jobs running that the committed state calls for.
    pub(super) fn run_delegation_jobs(&mut self) {
        let (due, Delegation { peers, running, reporter, .. }) = (self.machine.delegation_jobs(), &mut self.delegation);
        running.retain(|job, _| due.contains(job));
        for job in due {
            let Some(peers) = peers.upgrade().filter(|_| !running.contains_key(&job)) else { continue };
            let child = match &job {
                DelegationJob::Admit { ticket, .. } => self.machine.requested_child(ticket),
                _ => None,
            };
            let runner = Runner {
                peers,
                shared: self.shared.clone(),
                parent: self.channel.id.clone(),
                child: child.map(|(spec, lineage)| (spec.clone(), lineage.clone(), self.environment.clone())),
            };
            let ((wanted, unwanted), reporter) = (oneshot::channel(), reporter.clone());
            running.insert(job.clone(), wanted);
            self.shared.system.spawn(Box::pin(async move {
                tokio::select! {
                    biased;
                    _ = unwanted => {}
                    report = runner.run(&job) => drop(reporter.send((job.clone(), report))),
                }
            }));
        }
    }

    /// Finds a cancel that the last host stored for an ancestor and did not pass down before it died.
    pub(super) async fn follow_cancelled_ancestors(&mut self) -> Result<()> {
        for (task, lineage) in self.machine.delegated_tasks() {
            if self.shared.store.read(move |store| is_cancelled(store, &lineage)).await? {
                self.machine.command(Cancel(task), self.now())?;
            }
        }
        Ok(())
    }
}

fn is_cancelled(store: &Reader<'_>, lineage: &Lineage) -> Result<bool> {
    for (session, _) in &lineage.ancestors {
        if store.open_children::<Child>(session)?.iter().any(|child| child.cancels(lineage)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What one job needs.
struct Runner {
    peers: Arc<dyn Peers>,
    shared: Arc<Shared>,
    parent: SessionId,
    /// For an admission, with the parent's environment.
    child: Option<(ChildSpec, Lineage, Option<Environment>)>,
}

impl Runner {
    /// Tries until there is something to report.
    async fn run(&self, job: &DelegationJob) -> DelegationReport {
        let mut retry = FIRST_RETRY;
        loop {
            match self.attempt(job).await {
                Ok(report) => return report,
                Err(error) => tracing::debug!(?job, code = %error.code, "a delegation job is tried again"),
            }
            tokio::time::sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    async fn attempt(&self, job: &DelegationJob) -> Result<DelegationReport> {
        match job {
            DelegationJob::Admit { ticket, cancelled } => match self.admit(*cancelled).await {
                Err(error) if may_pass(&error) => Err(error),
                outcome => Ok(DelegationReport::Admitted { ticket: ticket.clone(), outcome }),
            },
            DelegationJob::Watch { task, seen } => self.watch(task, &|now| appearance(now) != *seen).await,
            DelegationJob::Cancel { task, session } => match self.submit(session, Cancel(task.clone()).into()).await {
                // A core that is closing shuts that session down itself.
                Err(error) if !matches!(error.code, ErrorCode::CoreClosed | ErrorCode::SessionNotFound) => Err(error),
                _ => self.watch(task, &|_| false).await,
            },
            DelegationJob::Dismiss { session } => {
                if self.submit(session, Dismiss(self.parent.clone()).into()).await == Ok(true) {
                    // This waits until it is down.
                    let _ = self.submit(session, ShutDown.into()).await;
                }
                Ok(DelegationReport::Dismissed(session.clone()))
            }
        }
    }

    async fn submit<R: DeserializeOwned>(&self, session: &SessionId, envelope: Envelope<R>) -> Result<R> {
        Envelope::decode(&self.peers.post(session, envelope.0).await?)
    }

    async fn admit(&self, cancelled: bool) -> Result<Receipt> {
        let (spec, lineage, environment) = self.child.as_ref().ok_or_else(store::closed)?;
        let key = Key { name: format!("child {}", lineage.ticket), digest: String::new() };
        let options = SendOptions {
            delivery: spec.delivery,
            resume: true,
            lineage: Some(lineage.clone()),
            ..SendOptions::default()
        };
        let send = SendPrompt(spec.prompt.clone(), options);
        let mut envelope = match spec.create.clone() {
            Some(mut record) => {
                let names = record.sealed_names().map(str::to_owned).collect();
                record.unsaved = self.shared.system.read_files(&self.parent, names).await?;
                Envelope::create(record, send)
            }
            None => send.into(),
        };
        (envelope.0.key, envelope.0.environment) = (Some(key.clone()), environment.clone());
        match self.submit(&spec.session, envelope).await {
            // Nothing more is admitted, so the store has the last word.
            Err(error) if cancelled && is_refusing_all(&error) => {
                match stored_response(&self.shared.store, &spec.session, Some(&key)).await?.transpose()? {
                    Some(Response::Now(receipt)) => Envelope::decode(&receipt),
                    _ => Err(Error::new(ErrorCode::Cancelled, "the task was cancelled before it was admitted")),
                }
            }
            outcome => outcome,
        }
    }

    async fn watch(&self, id: &TaskId, holds: &(dyn Fn(&TaskSnapshot) -> bool + Sync)) -> Result<DelegationReport> {
        let task = id.clone();
        let (result, usage) = match self.peers.watch(id, holds).await {
            Ok(now) if now.summary.state.is_terminal() => (report_of(&now), usage_of(&now)),
            Ok(now) => return Ok(DelegationReport::Changed { task, seen: appearance(&now), usage: usage_of(&now) }),
            Err(error) if error.code == ErrorCode::TaskNotFound => {
                (json!({"taskId": task, "state": "failed", "error": error}), None)
            }
            Err(error) => return Err(error),
        };
        Ok(DelegationReport::Ended { task, result: result.to_string(), usage })
    }
}

/// A child that answered with no figures leaves a gap in its lead's totals.
fn usage_of(task: &TaskSnapshot) -> Option<UsageTotals> {
    let gap = UsageTotals { partial: true, ..UsageTotals::default() };
    task.summary.usage.or((task.summary.responses > 0).then_some(gap))
}

/// A task as its parent's model is told of it.
pub(crate) fn report_of(task: &TaskSnapshot) -> Value {
    let TaskSnapshot { summary, text, .. } = task;
    let shown = &text[..text.floor_char_boundary(REPORT_BYTES)];
    let mut report =
        json!({"taskId": summary.task_id, "sessionId": summary.session_id, "state": summary.state, "text": shown});
    if let Some(error) = &summary.error {
        report["error"] = json!(error);
    }
    if let Some(worktree) = &summary.worktree {
        (report["worktree"], report["diffstat"]) = (json!(worktree), json!(summary.diffstat));
    }
    if shown.len() < text.len() {
        report["truncated"] = true.into();
    }
    report
}

/// All of a child that shows in its ancestors' snapshots.
fn appearance(task: &TaskSnapshot) -> String {
    let requests: Vec<_> = task.requests.iter().map(|request| &request.id).collect();
    let children: Vec<_> = task.children.iter().map(|child| (&child.task_id, child.state)).collect();
    hex::encode(
        &Sha256::digest(to_json(&(task.summary.state, requests, &task.pause, children, task.summary.usage)))[..8],
    )
}

fn is_refusing_all(error: &Error) -> bool {
    matches!(error.code, ErrorCode::CoreClosed | ErrorCode::CoordinatorUnavailable)
}

fn may_pass(error: &Error) -> bool {
    is_refusing_all(error)
        || matches!(error.code, ErrorCode::StorageFull | ErrorCode::StorageFailed | ErrorCode::KeeperUnconfirmed)
}
