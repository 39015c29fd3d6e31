//! Refreshes a Codex token. A refresh token works once, so one process at a time may spend it.

use std::time::Duration;

use serde_json::{Value, json};
use supermux_environment::Lock;

#[cfg(feature = "refresh")]
use crate::https::post_json;
use crate::{
    account::AccountId,
    credentials::Occasion,
    error::{Error, ErrorKind, Result},
    lock, now_ms,
    registry::Registry,
    tokens::Tokens,
    variables::Variables,
};

const TOKEN_URL: &str = "https://auth.openai.com/oauth/token";
/// The Codex CLI's own, which is public.
const CLIENT_ID: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
const FINAL_CODES: [&str; 4] =
    ["refresh_token_expired", "refresh_token_reused", "refresh_token_invalidated", "invalid_grant"];

/// How long a token should still last when an agent is launched, and when it is handed over.
pub(crate) const LAUNCH_MARGIN: Duration = Duration::from_secs(30 * 60);
const HANDOVER_MARGIN: Duration = Duration::from_secs(5 * 60);

impl Registry {
    pub(crate) fn lock_refresh(&self, id: &AccountId) -> Result<Lock> {
        lock::wait_for(&self.directory.child("locks")?, &format!("{id}.lock"), ErrorKind::RefreshFailed)
    }

    /// Tokens that are good for the occasion, and in the vault.
    pub(crate) fn fresh_tokens(&self, id: &AccountId, occasion: Occasion, session: Variables<'_>) -> Result<Tokens> {
        let stored = self.stored_tokens(id)?;
        if !is_due(&stored, occasion) {
            return Ok(stored);
        }
        let still_works = !is_refused(&stored, occasion) && stored.expires_at().is_none_or(|end| end > now_ms());
        match self.refresh(id, occasion, session) {
            Err(error)
                if still_works && (error.kind == ErrorKind::RefreshFailed || stored.refresh_token().is_none()) =>
            {
                tracing::warn!("{error}; the old token is used while it lasts");
                Ok(stored)
            }
            outcome => outcome,
        }
    }

    fn stored_tokens(&self, id: &AccountId) -> Result<Tokens> {
        let damaged = |_| Error::new(ErrorKind::SecretMissing, format!("the vault's token for {id} is damaged"));
        Tokens::parse(&self.stored_secret(id)?).map_err(damaged)
    }

    fn refresh(&self, id: &AccountId, occasion: Occasion, session: Variables<'_>) -> Result<Tokens> {
        let _lock = self.lock_refresh(id)?;
        let old = self.stored_tokens(id)?;
        if !is_due(&old, occasion) {
            return Ok(old);
        }
        let expired = |why: &str| {
            Error::new(
                ErrorKind::Expired,
                format!("the login of {id} has expired ({why}); remove it and sign in again"),
            )
        };
        let failed = |why: &str| Error::new(ErrorKind::RefreshFailed, format!("{id} could not be refreshed: {why}"));
        let refresh_token = old.refresh_token().ok_or_else(|| expired("it has no refresh token"))?;
        // A vault that cannot be written to must show that before the token is spent.
        self.vault.put(id, &old.to_secret())?;

        let (status, reply) = self.exchange(refresh_token, session).map_err(|why| failed(&why))?;
        if !(200..300).contains(&status) {
            let code = [&reply["error"]["code"], &reply["error"], &reply["code"]].into_iter().find_map(Value::as_str);
            // Only a word is quoted, since a server may quote the token.
            let is_word = |code: &&str| code.len() <= 48 && code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
            let why = format!("HTTP {status}, {}", code.filter(is_word).unwrap_or("no error code"));
            let is_final = status == 401 || code.is_some_and(|code| FINAL_CODES.contains(&code));
            return Err(if is_final { expired(&why) } else { failed(&why) });
        }
        // Until this write is done, the login exists only in our memory.
        let new = old.rotated(&reply, now_ms());
        self.vault.put(id, &new.to_secret())?;
        tracing::debug!("refreshed the token of {id}");
        match reply["access_token"].as_str() {
            Some(token) if !token.is_empty() => Ok(new),
            _ => Err(failed("the reply has no access token")),
        }
    }

    fn exchange(&self, refresh_token: &str, session: Variables<'_>) -> Result<(u16, Value), String> {
        let url = self.variables().get("CODEX_REFRESH_TOKEN_URL_OVERRIDE").and_then(|url| url.to_str());
        // The session's proxy and roots come first: they are the ones that its agent uses.
        let variables = [self.variables().0, session.0].concat();
        let body = json!({"client_id": CLIENT_ID, "grant_type": "refresh_token", "refresh_token": refresh_token});
        post_json(url.unwrap_or(TOKEN_URL), Variables(&variables), &body)
    }
}

#[cfg(not(feature = "refresh"))]
fn post_json(_: &str, _: Variables<'_>, _: &Value) -> Result<(u16, Value), String> {
    Err("this host was built without the feature `accounts`".into())
}

fn is_due(tokens: &Tokens, occasion: Occasion) -> bool {
    let margin = if occasion == Occasion::Launch { LAUNCH_MARGIN } else { HANDOVER_MARGIN };
    is_refused(tokens, occasion) || tokens.due_at(margin).is_some_and(|due| due <= now_ms())
}

/// Whether these may be the tokens that the agent's service refused.
fn is_refused(tokens: &Tokens, occasion: Occasion) -> bool {
    matches!(occasion, Occasion::Refused { at } if tokens.refreshed_at().is_none_or(|issued| issued <= at))
}
