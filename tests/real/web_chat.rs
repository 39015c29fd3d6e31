//! The web chat example in a real browser, on the real Claude Code.

use serde_json::{Value, json};
use supermux_tests::{PATIENCE, Running, Sandbox, TestAgent, example, wait_for, wait_until};

/// Headless Chromium, over WebDriver.
struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn start(sandbox: &Sandbox) -> Self {
        let driver = sandbox.command("chromedriver").args(["--port=0"]).spawn();
        let port = wait_for("chromedriver listens", || {
            Some(driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let mut args = vec!["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"];
        // Chromium refuses to start as root with its sandbox, and the test's namespace makes everyone root.
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let sessions = format!("http://127.0.0.1:{port}/session");
        let created =
            post(&sessions, &json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}));
        Self { session: format!("{sessions}/{}", created["sessionId"].as_str().unwrap()), _driver: driver }
    }

    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body)
    }

    fn element(&self, selector: &str) -> String {
        let found = wait_for(selector, || {
            self.command("elements", json!({"using": "css selector", "value": selector})).get(0).cloned()
        });
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent.trim())";
        serde_json::from_value(self.command("execute/sync", json!({"script": script, "args": [selector]}))).unwrap()
    }

    #[track_caller]
    fn wait_for(&self, selector: &str, texts: &[&str]) {
        wait_until(&format!("{selector} shows {texts:?}"), || self.texts(selector) == texts);
    }
}

fn post(url: &str, body: &Value) -> Value {
    let text = attohttpc::post(url)
        .header("content-type", "application/json")
        .read_timeout(PATIENCE)
        .text(body.to_string())
        .send()
        .unwrap()
        .text();
    serde_json::from_str::<Value>(&text.unwrap()).unwrap()["value"].take()
}

#[test]
fn the_page_goes_on_after_its_server_is_killed_mid_turn() {
    let sandbox = Sandbox::for_agent(TestAgent::Claude);
    let serve =
        |port: &str| sandbox.command(example("web_chat")).args([sandbox.state()]).args([port, "claude"]).spawn();
    let server = serve("0");
    server.wait_for_stdout("/\n");
    let url = server.stdout().trim().to_owned();
    let browser = Browser::start(&sandbox);
    browser.command("url", json!({"url": url}));

    let gate = sandbox.gate("halfway");
    let prompt = format!("[[drip 3 0]] {gate} [[drip 3 0]] [[shell echo ran >> runs]] [[say <b>done</b>]]");
    browser.command(&format!("{}/value", browser.element("#text")), json!({"text": format!("{prompt}\n")}));
    browser.wait_for(".agent", &["w0 w1 w2"]);
    server.kill();
    browser.wait_for("#status", &["reconnecting"]);
    gate.open();

    let _server = serve(url.trim_end_matches('/').rsplit(':').next().unwrap());
    let allow = browser.element(".request button");
    assert_eq!(browser.texts(".request button")[0], "Allow once");
    assert_eq!(sandbox.read("runs"), None);
    browser.command(&format!("{allow}/click"), json!({}));
    browser.wait_for(".agent", &["w0 w1 w2 w3 w4 w5", "<b>done</b>"]);
    assert_eq!((browser.texts(".user"), browser.texts(".request")), (vec![prompt], vec![]));
    assert_eq!(sandbox.read("runs").as_deref(), Some("ran\n"));
    attohttpc::delete(&browser.session).send().unwrap();
}
