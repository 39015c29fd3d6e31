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
    max_bytes: usize,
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
            body: response.body_mut().with_config().limit(max_bytes as u64).lossy_utf8(true).read_to_string()?,
        })
    };
    send().map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        thread,
    };

    use super::*;

    /// More than ureq takes by default. OpenCode gives a whole conversation in one response.
    const BYTES: usize = 11 << 20;

    fn fetch(max_bytes: usize) -> Result<usize, String> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().take_while(|line| !line.as_ref().unwrap().is_empty()).for_each(drop);
            _ = write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {BYTES}\r\n\r\n{}", "x".repeat(BYTES));
        });
        let request = HttpRequest { tag: Default::default(), port, path: "/".into(), body: None, basic_auth: None };
        exchange(&request, None, Duration::from_secs(120), max_bytes).map(|response| response.body.len())
    }

    #[test]
    fn a_response_may_be_as_long_as_a_frame() {
        assert_eq!(fetch(BYTES), Ok(BYTES));
        assert!(fetch(BYTES - 1).unwrap_err().contains("limit"));
    }
}
