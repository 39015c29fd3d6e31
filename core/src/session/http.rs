//! Requests to an agent's own HTTP server.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use crate::driver::{HttpRequest, HttpResponse};

/// Blocks. It goes to loopback only: through no proxy, and after no redirect.
pub(super) fn exchange(
    request: &HttpRequest,
    password: Option<SecretString>,
    timeout: Duration,
) -> Result<HttpResponse, String> {
    if !request.path.starts_with('/') {
        return Err("the path does not begin with a slash".into());
    }
    let config = ureq::config::Config::builder().proxy(None).max_redirects(0).http_status_as_error(false);
    let agent = config.timeout_global(Some(timeout)).build().new_agent();
    let mut builder = ureq::http::Request::builder().uri(format!("http://127.0.0.1:{}{}", request.port, request.path));
    if let (Some((user, _)), Some(password)) = (&request.basic_auth, password) {
        let credentials = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
        builder = builder.header("authorization", format!("Basic {credentials}"));
    }
    let send = || -> Result<HttpResponse, ureq::Error> {
        let mut response = match &request.body {
            Some(body) => {
                agent.run(builder.method("POST").header("content-type", "application/json").body(body.to_string())?)?
            }
            None => agent.run(builder.body(())?)?,
        };
        let content_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or_default().to_owned();
        Ok(HttpResponse {
            status: response.status().as_u16(),
            content_type,
            body: response.body_mut().read_to_string()?,
        })
    };
    send().map_err(|error| error.to_string())
}
