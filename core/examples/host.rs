//! A host in one binary: `host STATE_DIR AGENT PROMPT`. Kill it at any point and run it again.

use supermux_core::{CloseMode, Core, NewSession, SendOptions, event::Body};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    supermux_core::dispatch(); // Runs the keeper, if this process was started as one.
    tokio::runtime::Runtime::new()?.block_on(host())
}

async fn host() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [state_dir, agent, prompt] = &args[..] else { return Err("usage: host STATE_DIR AGENT PROMPT".into()) };
    let core = Core::open(state_dir).await?; // Reattaches to whatever still runs.

    // The key makes this safe to repeat: after a restart it gives the same task again.
    let session = NewSession::new(agent, std::env::current_dir()?);
    let task = core.sessions().run(session, prompt.as_str(), SendOptions::default().with_key(prompt)).await?.task;

    let mut events = task.session().follow(0); // Stored events first, then live ones.
    while let Some(event) = events.next().await? {
        match event.body {
            Body::AssistantDelta { text, .. } => println!("{text:?}"),
            Body::MessageCompleted { .. } => break,
            _ => {}
        }
    }
    let answer = task.result().await;
    core.close(CloseMode::Shutdown).await?;
    println!("{}", answer?);
    Ok(())
}
