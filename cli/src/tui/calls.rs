//! The calls to the coordinator that keys start, such as sending a prompt or cancelling a task.
//!
//! They run in the background, so the view keeps drawing. The status line shows a slow call or its outcome.

use std::{collections::VecDeque, future::pending, sync::Arc, time::Instant};

use anstyle::Style;
use futures_util::future::select_all;
use supermux_core::{
    Api, CloseMode, Delivery, Error, ErrorCode, MergeOptions, PauseReason, Queued, RequestId, ResumeOptions,
    SendOptions, Session, SessionId, SessionSnapshot, event::Answer,
};
use tokio::{sync::Mutex, task::JoinHandle};

use crate::{
    client::task_to_cancel,
    terminal::{progress, style},
};

#[derive(Default)]
pub(super) struct BackgroundCalls {
    running: VecDeque<BackgroundCall>,
    /// Keeps prompts in the order in which they were typed.
    sending: Arc<Mutex<()>>,
    /// The outcome of the last call, which is shown until the next key.
    pub(super) remark: Option<(Style, String)>,
}

struct BackgroundCall {
    /// Completes "waiting for …".
    what: String,
    since: Instant,
    prompt: Option<String>,
    discarding: Option<(Api, SessionId)>,
    call: JoinHandle<Result<String, Error>>,
}

pub(super) struct Outcome {
    pub(super) error: Option<Error>,
    /// A prompt that was refused.
    pub(super) unsent: Option<String>,
    /// The session of a discard.
    pub(super) discarding: Option<(Api, SessionId)>,
}

impl BackgroundCalls {
    pub(super) fn send(&mut self, session: &Session, prompt: String, delivery: Delivery) {
        let (session, text, sending) = (session.clone(), prompt.clone(), self.sending.clone());
        self.start("the prompt to be stored".into(), Some(prompt), async move {
            let _turn = sending.lock().await;
            let mut options = SendOptions::default().with_delivery(delivery);
            options.resume = true;
            let submission = match session.submit(text.as_str(), options.clone()).await {
                // The task ended while its correction was being typed.
                Err(error) if error.code == ErrorCode::SessionNotRunning => {
                    session.submit(text, options.with_delivery(Delivery::Queue)).await
                }
                submission => submission,
            }?;
            let interrupted =
                delivery == Delivery::Steer && submission.receipt.effective_delivery == Delivery::Interrupt;
            Ok(if interrupted { "this agent cannot be steered, so it was interrupted" } else { "" }.into())
        });
    }

    pub(super) fn respond(&mut self, api: &Api, request: &RequestId, answer: Answer) {
        let (requests, id) = (api.requests(), request.clone());
        let call = async move { requests.respond(&id, answer).await.map(|()| String::new()) };
        self.start("the answer to be stored".into(), None, call);
    }

    /// Stops what the session was doing when it was last shown, and nothing that began since.
    pub(super) fn cancel(&mut self, api: &Api, session: &SessionSnapshot) {
        let (api, session) = (api.clone(), session.clone());
        self.start(format!("{} to stop", session.session_id), None, async move {
            if let Some(task) = task_to_cancel(&session) {
                let state = api.tasks().get(task).await?.cancel().await?.summary.state;
                return Ok(format!("the task of {} is {state}", session.session_id));
            }
            if session.turn_id.is_none() {
                return Ok(format!("{} has no task to cancel", session.session_id));
            }
            api.sessions().get(&session.session_id).await?.interrupt(Queued::Keep).await.map(|_| String::new())
        });
    }

    /// Lets a paused queue go on.
    pub(super) fn release(&mut self, api: &Api, snapshot: &SessionSnapshot) {
        let (sessions, id) = (api.sessions(), snapshot.session_id.clone());
        let reason = snapshot.pause.as_ref().map(|pause| pause.reason);
        if reason == Some(PauseReason::StopUnconfirmed) {
            return self.cancel(api, snapshot);
        }
        self.start(format!("{id} to go on"), None, async move {
            let session = sessions.get(&id).await?;
            match reason {
                Some(PauseReason::EnvironmentRequired) => drop(session.resume(ResumeOptions::default()).await?),
                _ => session.release_queue().await?,
            }
            Ok(String::new())
        });
    }

    pub(super) fn close(&mut self, api: &Api, session: &SessionId) {
        let (sessions, id) = (api.sessions(), session.clone());
        self.start(format!("{id} to shut down"), None, async move {
            sessions.close(&id, CloseMode::Shutdown).await.map(|()| format!("{id} is shut down"))
        });
    }

    pub(super) fn merge(&mut self, api: &Api, session: &SessionId) {
        let (sessions, id) = (api.sessions(), session.clone());
        self.start(format!("{id} to be merged"), None, async move {
            let merged = sessions.get(&id).await?.merge(MergeOptions::default()).await?;
            Ok(match merged.commits {
                0 => format!("{id} has nothing to merge"),
                _ => format!("{id} is merged into {}: {}", merged.target, merged.diffstat),
            })
        });
    }

    pub(super) fn discard(&mut self, api: &Api, session: &SessionId, force: bool) {
        let (sessions, id) = (api.sessions(), session.clone());
        self.start(format!("{id} to be discarded"), None, async move {
            sessions.get(&id).await?.discard(force).await.map(|()| format!("the worktree of {id} is removed"))
        });
        self.running.back_mut().into_iter().for_each(|call| call.discarding = Some((api.clone(), session.clone())));
    }

    pub(super) fn start(
        &mut self,
        what: String,
        prompt: Option<String>,
        call: impl Future<Output = Result<String, Error>> + Send + 'static,
    ) {
        self.running.push_back(BackgroundCall {
            what,
            since: Instant::now(),
            prompt,
            discarding: None,
            call: tokio::spawn(call),
        });
    }

    pub(super) fn oldest(&self) -> Option<String> {
        self.running.front().map(|call| call.what.clone())
    }

    /// The status line: a call that is slow, or else the outcome of the last call.
    pub(super) fn status(&self) -> Option<(Style, String)> {
        let slow = self.running.front().filter(|call| call.since.elapsed() > progress::SPINNER_STEP);
        let slow = slow.map(|call| progress::line(&format!("waiting for {}", call.what), call.since.elapsed()));
        slow.map(|line| (style::ACTIVITY, line)).or_else(|| self.remark.clone())
    }

    /// Waits for a call to end. Cancel safe: nothing is lost if the future is dropped.
    pub(super) async fn next(&mut self) -> Outcome {
        if self.running.is_empty() {
            return pending().await;
        }
        let (result, index, _) = select_all(self.running.iter_mut().map(|call| &mut call.call)).await;
        let (prompt, discarding) =
            self.running.remove(index).map(|call| (call.prompt, call.discarding)).unwrap_or_default();
        match result.unwrap_or_else(|_| Ok(String::new())) {
            Ok(remark) => {
                self.remark = (!remark.is_empty()).then_some((style::NOTICE, remark)).or(self.remark.take());
                Outcome { error: None, unsent: None, discarding }
            }
            Err(error) => {
                self.remark = Some((style::BAD, error.message.clone()));
                Outcome { error: Some(error), unsent: prompt, discarding }
            }
        }
    }
}
