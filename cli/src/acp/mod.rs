//! supermux as an ACP agent on stdio. Its sessions are the host's, so they outlive the client.

mod asking;
mod params;
mod relay;
mod updates;
mod wire;

use std::collections::HashMap;

use serde_json::{Value, json};
use supermux_core::{Api, NewSession, PageRequest, Session, SessionFilter, SessionId};
use tokio::{sync::mpsc, task::JoinSet};

use self::{
    relay::{Order, Relay, Start},
    wire::{Frame, Refusal, parse},
};
use crate::{
    context::Context,
    failure::{Exit, Result},
    waiting::Waiting,
};

const BACKLOG: usize = 256;

/// Serves until stdin ends. `template` is what each new session is made from.
pub(crate) async fn serve(context: &mut Context, template: Option<NewSession>) -> Result {
    let _waiting = Waiting::silently();
    let (frames, mut outgoing) = mpsc::channel(BACKLOG);
    let mut server = Server { template, frames, relays: HashMap::new(), calls: JoinSet::new() };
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
            Next::Incoming(Some(Err(refusal))) => Some(wire::reply(Value::Null, Err(refusal))),
            Next::Incoming(Some(Ok(frame))) => server.receive(context, frame).await,
            Next::Outgoing(frame) => Some(frame),
            Next::Created { id, api, session } => {
                let reply = wire::reply(id, Ok(json!({"sessionId": session.id()})));
                server.open(&api, session, Start::New);
                Some(reply)
            }
        };
        if let Some(frame) = frame {
            context.output.text(&format!("{frame}\n"))?;
        }
    }
}

enum Next {
    Incoming(Option<Result<Frame, Refusal>>),
    Outgoing(Value),
    Created { id: Value, api: Api, session: Session },
}

struct Server {
    template: Option<NewSession>,
    frames: mpsc::Sender<Value>,
    relays: HashMap<SessionId, mpsc::UnboundedSender<Order>>,
    /// The calls that take long.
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
                self.order(context, &id, Order::Cancel).await.ok()?;
            }
            (None, Some(id)) => {
                let session: SessionId = id.as_str()?.split('/').next()?.parse().ok()?;
                self.relays.get(&session)?.send(Order::Reply { id, result: frame.result }).ok()?;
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
    ) -> Result<Option<Value>, Refusal> {
        let id = id.clone();
        match method {
            "initialize" => return Ok(Some(introduction())),
            "session/new" => {
                let unnamed = || Refusal::invalid("for new sessions, name an agent: `supermux acp AGENT`");
                let session = parse::<params::New>(params)?.session(self.template.clone().ok_or_else(unnamed)?)?;
                let api = Api::clone(&*context.connect().await?);
                self.calls.spawn(async move {
                    match api.sessions().create(session).await {
                        Ok(session) => Next::Created { id, api, session },
                        Err(error) => Next::Outgoing(wire::reply(id, Err(error.into()))),
                    }
                });
            }
            "session/list" => {
                let wanted = parse::<Option<_>>(params)?.unwrap_or_default();
                let (client, group) = (context.connect().await?, context.global.group());
                let agent = self.template.as_ref().map(|template| template.agent.clone());
                self.calls
                    .spawn(async move { Next::Outgoing(wire::reply(id, list(&client, agent, group, wanted).await)) });
            }
            "session/load" => {
                let (client, session) = find(context, &parse::<params::OfSession>(params)?.id()?).await?;
                self.open(&client, session, Start::Load(id));
            }
            "session/prompt" => {
                let params = parse::<params::OfSession>(params)?;
                self.order(context, &params.id()?, Order::Prompt { id, prompt: params.prompt()? }).await?;
            }
            _ => return Err(Refusal::unknown_method(method)),
        }
        Ok(None)
    }

    async fn order(&mut self, context: &Context, id: &SessionId, order: Order) -> Result<(), Refusal> {
        let unsent = match self.relays.get(id) {
            Some(orders) => orders.send(order).err().map(|unsent| unsent.0),
            None => Some(order),
        };
        if let Some(order) = unsent {
            let (client, session) = find(context, id).await?;
            let _ = self.open(&client, session, Start::Now).send(order);
        }
        Ok(())
    }

    fn open(&mut self, api: &Api, session: Session, start: Start) -> mpsc::UnboundedSender<Order> {
        let ((orders, inbox), id) = (mpsc::unbounded_channel(), session.id().clone());
        tokio::spawn(Relay::new(api, session, self.frames.clone()).run(start, inbox));
        // An earlier relay of the session ends as it loses its orders.
        self.relays.insert(id, orders.clone());
        orders
    }
}

async fn find(context: &Context, id: &SessionId) -> Result<(Api, Session), Refusal> {
    let client = context.connect().await?;
    Ok(((*client).clone(), client.sessions().get(id).await?))
}

fn introduction() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "supermux", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "sessionCapabilities": {"list": {}},
        },
        "authMethods": [],
    })
}

async fn list(api: &Api, agent: Option<String>, group: Option<String>, wanted: params::List) -> Result<Value, Refusal> {
    let mut filter = SessionFilter::default();
    filter.group = group;
    let page = api.sessions().page(filter, wanted.cursor.map(PageRequest::after).unwrap_or_default()).await?;
    let cwd = wanted.cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
    let mut sessions = Vec::new();
    for session in page.items {
        let definition = session.definition.as_deref().map(|name| name.rsplit(':').next().unwrap_or(name));
        let is_ours = |name: &str| {
            [Some(session.agent.as_str()), session.definition.as_deref(), definition].contains(&Some(name))
        };
        if agent.as_deref().is_none_or(is_ours) && cwd.as_ref().is_none_or(|cwd| *cwd == session.cwd) {
            let first = api.tasks().page(Some(&session.session_id), PageRequest::default().with_limit(1)).await?;
            let title = first.items.first().map(|task| &task.title);
            sessions.push(json!({"sessionId": session.session_id, "cwd": session.cwd, "title": title}));
        }
    }
    Ok(json!({"sessions": sessions, "nextCursor": page.next_cursor}))
}
