//! What the `agent_*` tools do, and who may do what.
//!
//! A call can be run again after a crash. Those that start work are keyed by the call's id, and
//! repeating the others changes nothing.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    context::TEAM_SERVER,
    error::{Error, ErrorCode, Result},
    event::{Action, Answer, Decision, Request, Scope},
    id::{RequestId, SessionId, TaskId},
    mcp::Call,
    methods::{
        Backend, CancelTask, GetRequest, Method, Relative, Respond, child_record, next_response, read_team,
        with_worktree,
    },
    model::{Delivery, Receipt, TaskSnapshot},
    prompt::Prompt,
    session::{ChildSpec, Lineage, SessionRecord, actor::report_of, commands::Authorize},
    settings::Approve,
};

/// Agents give up on an MCP call after a minute, and a reply after that would reach nobody.
const WAIT: Duration = Duration::from_secs(50);

pub(super) struct Caller {
    pub(super) backend: Arc<Backend>,
    pub(super) call: Call,
}

impl Caller {
    pub(super) async fn run(self, key: &str, prompt: String, cwd: Option<PathBuf>) -> Result<Value> {
        let parent = self.backend.engine.record(&self.call.session_id).await?;
        let spec = async {
            let (of, name, wanted) = (parent.clone(), key.to_owned(), cwd.clone());
            let child = self.backend.with_files(move |launcher| child_record(launcher, &of, &name, wanted)).await?;
            let (own, chosen) = (&parent.cwd, &child.cwd);
            let is_the_models_choice = cwd.and_then(|cwd| own.join(cwd).canonicalize().ok()).as_ref() == Some(chosen);
            if is_the_models_choice && !chosen.starts_with(own) {
                self.ask_for_directory(key, &prompt, chosen).await?;
            }
            let (relative, environment) =
                (Relative::Parent(parent.worktree.clone()), self.backend.engine.environment_of(&parent.session_id));
            let child = with_worktree(&self.backend, Ok(child), relative, environment.as_ref()).await?;
            child_spec(child.session_id.clone(), Some(child), prompt, Delivery::Queue)
        };
        let receipt = self.delegate(spec).await?;
        let task = self.backend.engine.task(&receipt.task_id).await?.summary;
        let mut reply = json!({"taskId": receipt.task_id, "sessionId": receipt.session_id, "state": task.state});
        if let Some(worktree) = task.worktree {
            reply["worktree"] = json!(worktree);
        }
        Ok(reply)
    }

    pub(super) async fn send(self, session: SessionId, prompt: String, delivery: Delivery) -> Result<Value> {
        let spec = async {
            self.check_descendant(&session).await?;
            child_spec(session, None, prompt, delivery)
        };
        Ok(json!(self.delegate(spec).await?))
    }

    async fn ask_for_directory(&self, key: &str, prompt: &str, cwd: &Path) -> Result<()> {
        let input = json!({"agent": key, "prompt": prompt, "cwd": cwd.to_string_lossy()});
        let authorization = Authorize {
            message: format!("Start the agent {key} in {cwd:?}, outside this session's directory"),
            may_last: false,
            ..Authorize::new(&self.call.call_id, TEAM_SERVER, "agent_run", input)
        };
        self.backend.engine.authorize(&self.call.session_id, authorization).await
    }

    async fn delegate(&self, spec: impl Future<Output = Result<ChildSpec>>) -> Result<Receipt> {
        self.backend.engine.delegate(&self.call.session_id, &self.call.call_id, spec).await
    }

    pub(super) async fn wait(self, id: TaskId, after: Option<String>) -> Result<Value> {
        let task = self.task_of_descendant(&id).await?;
        let next = next_response(&task.summary, after.as_deref())?;
        let needs_caller =
            |task: &TaskSnapshot| task.summary.responses >= next || !task.requests.is_empty() || task.pause.is_some();
        let task = match tokio::time::timeout(WAIT, self.backend.engine.wait_for_task(&id, needs_caller)).await {
            Ok(task) => task?,
            Err(_) => self.backend.engine.task(&id).await?,
        };
        let mut reply = json!({"taskId": id, "sessionId": task.summary.session_id, "state": task.summary.state});
        reply["type"] = if task.summary.state.is_terminal() {
            return self.final_report(&task).await;
        } else if !task.requests.is_empty() {
            reply["requests"] = json!(task.requests);
            "approval_required".into()
        } else if task.summary.responses >= next {
            let response = self.backend.engine.response(&task.summary, next).await?;
            (reply["responseId"], reply["text"]) = (response.response_id.into(), response.text.into());
            "response".into()
        } else if let Some(pause) = task.pause {
            reply["pause"] = json!(pause);
            "paused".into()
        } else {
            "running".into()
        };
        Ok(reply)
    }

    pub(super) async fn status(self, id: TaskId) -> Result<Value> {
        let task = self.task_of_descendant(&id).await?;
        let mut reply = report_of(&task);
        (reply["requests"], reply["children"], reply["pause"]) =
            (json!(task.requests), json!(task.children), json!(task.pause));
        Ok(reply)
    }

    pub(super) async fn queue(self, id: SessionId) -> Result<Value> {
        self.check_descendant(&id).await?;
        let session = self.backend.engine.snapshot(&id).await?;
        let mut tasks = Vec::new();
        for task in session.active_task_id.iter().chain(&session.queued) {
            tasks.push(self.backend.engine.task_record(task).await?.summary());
        }
        let queued = tasks.split_off(usize::from(session.active_task_id.is_some()));
        Ok(
            json!({"sessionId": id, "state": session.state, "pause": session.pause, "active": tasks.first(), "queued": queued}),
        )
    }

    pub(super) async fn cancel(self, id: TaskId) -> Result<Value> {
        self.task_of_descendant(&id).await?;
        self.final_report(&CancelTask { task_id: id }.run(&self.backend).await?).await
    }

    pub(super) async fn respond(self, id: RequestId, answer: Answer) -> Result<Value> {
        let request = GetRequest { request_id: id.clone() }.run(&self.backend).await?;
        let lineage = self.lineage(request.task_id.as_ref()).await?;
        if !lineage.is_some_and(|lineage| lineage.ancestors.iter().any(|(session, _)| *session == self.call.session_id))
        {
            return Err(Error::new(
                ErrorCode::InvalidParent,
                format!("request {id} is not of a task that this session delegated"),
            ));
        }
        self.check_answer(&request, &answer).await?;
        Respond { request_id: id.clone(), answer }.run(&self.backend).await?;
        Ok(json!({"requestId": id, "answered": true}))
    }

    /// Anyone may deny, or answer a question. To allow is to hand on a right, so the caller must have it.
    async fn check_answer(&self, request: &Request, answer: &Answer) -> Result<()> {
        let Answer::Action { action_id, .. } = answer else { return Ok(()) };
        let allowing = |action: &&Action| action.id == *action_id && action.decision == Decision::Allow;
        let Some(action) = request.actions.iter().find(allowing) else { return Ok(()) };
        let own = self.backend.engine.record(&self.call.session_id).await?;
        let is_empowered =
            read_team(&self.backend.launcher, &own)?.is_some_and(|(member, _)| member.approves_for_subagents);
        let refusal = match own.approve {
            Approve::Reads | Approve::None => "this session may not write, so it cannot allow that for another",
            Approve::Ask if own.policy_binds || !is_empowered => {
                "only the user can allow this request, and has been asked; call agent_wait again, or deny it"
            }
            _ if !matches!(action.scope, Some(Scope::Once | Scope::Turn)) => {
                "only the user can allow something for good; choose the action that allows it once"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorCode::NotAllowed, refusal))
    }

    async fn final_report(&self, task: &TaskSnapshot) -> Result<Value> {
        self.backend.engine.final_report(task, &self.call.session_id).await
    }

    async fn task_of_descendant(&self, id: &TaskId) -> Result<TaskSnapshot> {
        let task = self.backend.engine.task(id).await?;
        self.check_descendant(&task.summary.session_id).await.map(|()| task)
    }

    async fn check_descendant(&self, id: &SessionId) -> Result<()> {
        if self.backend.engine.line_of(id).await?.iter().skip(1).any(|ancestor| *ancestor == self.call.session_id) {
            return Ok(());
        }
        self.backend.engine.record(id).await?;
        let message = format!("session {id} was not started by this session, or by one of its subagents");
        Err(Error::new(ErrorCode::InvalidParent, message))
    }

    async fn lineage(&self, task: Option<&TaskId>) -> Result<Option<Lineage>> {
        match task {
            Some(task) => Ok(self.backend.engine.task_record(task).await?.lineage),
            None => Ok(None),
        }
    }
}

fn child_spec(
    session: SessionId,
    create: Option<SessionRecord>,
    prompt: String,
    delivery: Delivery,
) -> Result<ChildSpec> {
    let prompt = Prompt::from(prompt);
    prompt.check().map(|()| ChildSpec { session, create, prompt, delivery })
}
