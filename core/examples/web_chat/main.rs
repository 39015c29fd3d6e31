//! A chat with one agent in a browser: `web_chat STATE_DIR PORT AGENT`. Kill it mid-turn and run it
//! again: the page reconnects, and goes on from the last event that it had.

use std::{convert::Infallible, error::Error};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use futures_util::{Stream, StreamExt};
use serde::Deserialize;
use supermux_core::{Api, Core, ErrorCode, NewSession, SendOptions, Session, SessionId, event::Answer};

#[derive(Clone)]
struct Chat {
    api: Api,
    session: Session,
}

#[derive(Deserialize)]
struct Message {
    text: String,
    /// The page makes one for each message, so that it can post it again after a lost reply.
    key: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    supermux_core::dispatch();
    tokio::runtime::Runtime::new()?.block_on(serve())
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [state_dir, port, agent] = &args[..] else { return Err("usage: web_chat STATE_DIR PORT AGENT".into()) };
    let (core, id) = (Core::open(state_dir).await?, "chat".parse::<SessionId>()?);
    let session = match core.sessions().get(&id).await {
        Err(error) if error.code == ErrorCode::SessionNotFound => {
            core.sessions().create(NewSession::new(agent, std::env::current_dir()?).with_id(id)).await?
        }
        session => session?,
    };
    let routes = Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/events", get(events))
        .route("/messages", post(send))
        .route("/requests/{id}", post(respond))
        .layer(middleware::from_fn(only_by_address))
        .with_state(Chat { api: Api::clone(&core), session });
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, routes).await?)
}

/// Keeps other sites out, which could point a name of theirs at this address. Other users of this
/// machine are not kept out: a real host needs a login.
async fn only_by_address(request: Request, next: Next) -> Response {
    match request.headers().get(header::HOST) {
        Some(host) if host.as_bytes().starts_with(b"127.0.0.1:") => next.run(request).await,
        _ => StatusCode::FORBIDDEN.into_response(),
    }
}

/// An event's `seq` is its id, which a browser sends back when it reconnects.
async fn events(
    State(chat): State<Chat>,
    headers: HeaderMap,
) -> Sse<impl Stream<Item = Result<sse::Event, Infallible>>> {
    let after = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    Sse::new(chat.session.follow(after.unwrap_or(0)).filter_map(async |event| {
        let event = event.ok()?;
        sse::Event::default().id(event.seq.to_string()).json_data(event).ok().map(Ok)
    }))
}

async fn send(State(chat): State<Chat>, Json(message): Json<Message>) -> Result<(), (StatusCode, String)> {
    let mut options = SendOptions::default().with_key(message.key);
    options.resume = true;
    chat.session.submit(message.text, options).await.map(drop).map_err(refusal)
}

async fn respond(
    State(chat): State<Chat>,
    Path(id): Path<String>,
    Json(answer): Json<Answer>,
) -> Result<(), (StatusCode, String)> {
    chat.api.requests().respond(&id.as_str().into(), answer).await.map_err(refusal)
}

fn refusal(error: supermux_core::Error) -> (StatusCode, String) {
    (StatusCode::CONFLICT, error.message)
}
