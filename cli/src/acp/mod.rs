//! The server of `supermux acp`. To an editor, supermux looks like one agent that speaks the Agent Client Protocol
//! on stdio. The sessions live in the coordinator, so they outlive the editor.
//!
//! This file reads the editor's calls and routes each to its session's `relay`. In this module, "the client" is the
//! editor.

mod form;
mod menus;
mod params;
mod relay;
mod requests;
mod updates;
mod wire;

use std::{collections::HashMap, path::PathBuf};

use serde_json::{Value, json};
use supermux_core::{Api, NewSession, PageRequest, Session, SessionFilter, SessionId, SessionSnapshot};
use tokio::{sync::mpsc, task::JoinSet};

use self::{
    relay::{ClientMessage, Relay, Start},
    wire::{Frame, RpcError, parse},
};
use crate::{
    client::Context,
    failure::{Exit, Result},
    terminal::waiting::Waiting,
};

const BACKLOG: usize = 256;
const LISTED: usize = 50;

/// Serves until stdin ends. `template` is what each new session is made from. `remote_cwd` stands for the
/// editor's directory on another machine.
pub(crate) async fn serve(context: &mut Context, template: Option<NewSession>, remote_cwd: Option<PathBuf>) -> Result {
    let _waiting = Waiting::silently();
    let (frames, mut outgoing) = mpsc::channel(BACKLOG);
    let mut server =
        Server { template, remote_cwd, frames, takes_forms: false, relays: HashMap::new(), calls: JoinSet::new() };
    let mut incoming = wire::read();
    loop {
        let next = async {
            tokio::select! {
                frame = incoming.recv() => Next::Incoming(frame),
                Some(frame) = outgoing.recv() => Next::Outgoing(frame),
                Some(Ok(next)) = server.calls.join_next() => next,
            }
        };
        let frame = match context.output.wait_for(next).await? {
            Next::Incoming(None) => return Ok(Exit::Done),
            Next::Incoming(Some(Err(error))) => Some(wire::reply(Value::Null, Err(error))),
            Next::Incoming(Some(Ok(frame))) => server.receive(context, frame).await,
            Next::Outgoing(frame) => Some(frame),
            Next::Created { id, api, session } => {
                server.open(&api, session, Start::New(id));
                None
            }
        };
        if let Some(frame) = frame {
            context.output.text(&format!("{frame}\n"))?;
        }
    }
}

enum Next {
    Incoming(Option<Result<Frame, RpcError>>),
    Outgoing(Value),
    Created { id: Value, api: Api, session: Session },
}

struct Server {
    template: Option<NewSession>,
    remote_cwd: Option<PathBuf>,
    frames: mpsc::Sender<Value>,
    takes_forms: bool,
    relays: HashMap<SessionId, mpsc::UnboundedSender<ClientMessage>>,
    /// The slow calls, which must not block the reading of further frames.
    calls: JoinSet<Next>,
}

impl Server {
    /// Gives the reply, unless there is none or it comes later.
    async fn receive(&mut self, context: &Context, frame: Frame) -> Option<Value> {
        match (frame.method, frame.id) {
            (Some(method), Some(id)) => {
                let outcome = self.call(context, &id, &method, frame.params).await.transpose()?;
                return Some(wire::reply(id, outcome));
            }
            (Some(method), None) if method == "session/cancel" => {
                let id = parse::<params::OfSession>(frame.params).ok()?.id().ok()?;
                self.forward(context, &id, ClientMessage::Cancel).await.ok()?;
            }
            (None, Some(id)) => {
                let session: SessionId = id.as_str()?.split('/').next()?.parse().ok()?;
                self.relays.get(&session)?.send(ClientMessage::Reply { id, result: frame.result }).ok()?;
            }
            _ => {}
        }
        None
    }

    /// Each call that needs the host connects anew, so that a stopped coordinator costs no restart of the editor.
    async fn call(
        &mut self,
        context: &Context,
        id: &Value,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>, RpcError> {
        let id = id.clone();
        match method {
            "initialize" => {
                self.takes_forms = params["clientCapabilities"]["elicitation"]["form"].is_object();
                return Ok(Some(initialize_result()));
            }
            // The next prompt starts the agent anew, and it then finds the login.
            "authenticate" if params["methodId"] == wire::auth_methods()[0]["id"] => return Ok(Some(json!({}))),
            "authenticate" => return Err(RpcError::invalid("supermux has no such way to sign in")),
            "session/new" => {
                let unnamed = || RpcError::invalid("for new sessions, name an agent: `supermux acp AGENT`");
                let mut wanted = parse::<params::New>(params)?;
                if context.machine().remote().is_some() {
                    // They are programs of this machine, and their variables hold its keys.
                    wanted.mcp_servers.clear();
                    wanted.cwd = self.remote_cwd.clone().unwrap_or(wanted.cwd);
                }
                let session = wanted.session(self.template.clone().ok_or_else(unnamed)?)?;
                let api = Api::clone(&*context.connect().await?);
                self.calls.spawn(async move {
                    match api.sessions().create(session).await {
                        Ok(session) => Next::Created { id, api, session },
                        Err(error) => Next::Outgoing(wire::reply(id, Err(error.into()))),
                    }
                });
            }
            "session/list" => {
                let mut wanted = parse::<Option<params::List>>(params)?.unwrap_or_default();
                wanted.cwd = wanted.cwd.map(|cwd| match context.machine().remote() {
                    Some(_) => self.remote_cwd.clone().unwrap_or(cwd),
                    None => cwd.canonicalize().unwrap_or(cwd),
                });
                let (client, group) = (context.connect().await?, context.global.group());
                let agent = self.template.as_ref().map(|template| template.agent.clone());
                self.calls
                    .spawn(async move { Next::Outgoing(wire::reply(id, list(&client, agent, group, wanted).await)) });
            }
            "session/load" | "session/resume" => {
                let (client, session) = find(context, &parse::<params::OfSession>(params)?.id()?).await?;
                self.open(&client, session, if method == "session/load" { Start::Load(id) } else { Start::Resume(id) });
            }
            "session/close" => {
                self.forward(context, &parse::<params::OfSession>(params)?.id()?, ClientMessage::Close(id)).await?
            }
            "session/set_mode" => {
                let params::SetMode { session_id, mode_id: choice } = parse(params)?;
                self.forward(
                    context,
                    &session_id.parse()?,
                    ClientMessage::Choose { id, menu: menus::MODE.into(), choice },
                )
                .await?;
            }
            "session/set_config_option" => {
                let params::SetOption { session_id, config_id: menu, value: choice } = parse(params)?;
                self.forward(context, &session_id.parse()?, ClientMessage::Choose { id, menu, choice }).await?;
            }
            "session/prompt" => {
                let params = parse::<params::OfSession>(params)?;
                self.forward(context, &params.id()?, ClientMessage::Prompt { id, prompt: params.prompt()? }).await?;
            }
            _ => return Err(RpcError::unknown_method(method)),
        }
        Ok(None)
    }

    async fn forward(&mut self, context: &Context, id: &SessionId, message: ClientMessage) -> Result<(), RpcError> {
        let unsent = match self.relays.get(id) {
            Some(messages) => messages.send(message).err().map(|unsent| unsent.0),
            None => Some(message),
        };
        if let Some(message) = unsent {
            let (client, session) = find(context, id).await?;
            let _ = self.open(&client, session, Start::Now).send(message);
        }
        Ok(())
    }

    fn open(&mut self, api: &Api, session: Session, start: Start) -> mpsc::UnboundedSender<ClientMessage> {
        let ((messages, inbox), id) = (mpsc::unbounded_channel(), session.id().clone());
        tokio::spawn(Relay::new(api, session, self.frames.clone(), self.takes_forms).run(start, inbox));
        // Replacing the sender closes the channel of an earlier relay of this session, which ends that relay.
        self.relays.insert(id, messages.clone());
        messages
    }
}

async fn find(context: &Context, id: &SessionId) -> Result<(Api, Session), RpcError> {
    let client = context.connect().await?;
    Ok(((*client).clone(), client.sessions().get(id).await?))
}

fn initialize_result() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "supermux", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        },
        "authMethods": wire::auth_methods(),
    })
}

async fn list(
    api: &Api,
    agent: Option<String>,
    group: Option<String>,
    wanted: params::List,
) -> Result<Value, RpcError> {
    let mut filter = SessionFilter::default();
    filter.group = group;
    let cwd = wanted.cwd;
    let is_wanted = |session: &SessionSnapshot| {
        let definition = session.definition.as_deref();
        let names = [Some(session.agent.as_str()), definition, definition.and_then(|name| name.rsplit(':').next())];
        (agent.is_none() || names.contains(&agent.as_deref())) && cwd.as_ref().is_none_or(|cwd| *cwd == session.cwd)
    };
    let (mut sessions, mut cursor) = (Vec::new(), wanted.cursor);
    loop {
        let page = api.sessions().page(filter.clone(), cursor.map(PageRequest::after).unwrap_or_default()).await?;
        for session in page.items.into_iter().filter(is_wanted) {
            let first = api.tasks().page(Some(&session.session_id), PageRequest::default().with_limit(1)).await?;
            let title = first.items.first().map(|task| &task.title);
            sessions.push(json!({"sessionId": session.session_id, "cwd": session.cwd, "title": title}));
        }
        cursor = page.next_cursor;
        if cursor.is_none() || sessions.len() >= LISTED {
            return Ok(json!({"sessions": sessions, "nextCursor": cursor}));
        }
    }
}
