//! Signing in to the session's account. The app-server takes a key or a token only in a frame.

use serde_json::{Value, json};
use supermux_accounts::{Occasion, SignIn};

use super::{
    State,
    rpc::{Call, Outcome},
};
use crate::{
    driver::Step,
    error::{Error, ErrorCode},
};

impl State {
    pub(super) fn sign_in(&mut self, step: &mut Step<'_>) {
        let (params, pointer) = match &self.sign_in {
            Some(SignIn::ApiKey) => (json!({"type": "apiKey", "apiKey": ""}), "/params/apiKey"),
            Some(SignIn::Token { account_id }) => (
                json!({"type": "chatgptAuthTokens", "accessToken": "", "chatgptAccountId": account_id}),
                "/params/accessToken",
            ),
            _ => return self.signed_in(Ok(&Value::Null), step),
        };
        let frame = json!({"id": self.calls.expect(Call::SignIn), "method": "account/login/start", "params": params});
        step.write_secret(frame, pointer, Occasion::Handover);
    }

    pub(super) fn signed_in(&mut self, outcome: Outcome<'_>, step: &mut Step<'_>) {
        match outcome {
            // Signed out, Codex would take a prompt all the same and retry it for a long time.
            Ok(_) => self.calls.send(Call::Account, "account/read", json!({}), step),
            // Its reason may quote what it was given.
            Err(_) => step.fail(Error::new(ErrorCode::AuthRequired, "Codex does not take the account's key or token")),
        }
    }

    /// Codex's service refused the token. Returns whether there is an account to ask for a new one.
    pub(super) fn renew_token(&self, id: &Value, step: &mut Step<'_>) -> bool {
        let Some(SignIn::Token { account_id }) = &self.sign_in else { return false };
        let frame = json!({"id": id, "result": {"accessToken": "", "chatgptAccountId": account_id}});
        step.write_secret(frame, "/result/accessToken", Occasion::Refused { at: step.now_ms() });
        true
    }

    /// A thread keeps its provider for life, and would go on with that one's login without a word.
    pub(super) fn check_provider(&self, of_thread: Option<&str>) -> Result<(), Error> {
        match (&self.sign_in, of_thread) {
            (Some(SignIn::Provider(wanted)), Some(kept)) if wanted != kept => Err(Error::unsupported(format!(
                "move a conversation from the provider {kept} to another endpoint; switch back, or start a new session"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn warn_if_ignored(&mut self, account_read: &Value) {
        if matches!(self.sign_in, Some(SignIn::ApiKey | SignIn::Token { .. }))
            && account_read["requiresOpenaiAuth"] == false
        {
            self.notice = Some("Codex's `model_provider` takes no OpenAI login, so the account is not used".into());
        }
    }
}
