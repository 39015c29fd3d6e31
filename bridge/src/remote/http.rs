//! The requests to a remote server.

use std::{collections::BTreeMap, ffi::OsStr, time::Duration};

use attohttpc::{Method, Response, Session, StatusCode, header::HeaderName};
use url::Url;

use crate::{ROOT_VARIABLES, Remote};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The agent decides how long a call may take.
const READ_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_REDIRECTS: usize = 4;

pub(super) struct Http(Session);

impl Http {
    pub(super) fn new(Remote { headers, variables, .. }: &Remote) -> Result<Self, String> {
        let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty()).map(OsStr::new);
        let mut client = supermux_environment::https::client(&ROOT_VARIABLES, variable)?;
        client.connect_timeout(CONNECT_TIMEOUT);
        client.read_timeout(READ_TIMEOUT);
        for (name, value) in headers {
            let invalid = || format!("the header {name} is malformed");
            client.try_header(HeaderName::try_from(name).map_err(|_| invalid())?, value).map_err(|_| invalid())?;
        }
        Ok(Self(client))
    }

    /// Follows a redirect only within the server, so that no other gets the headers.
    pub(super) fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: &BTreeMap<&'static str, String>,
        body: &[u8],
    ) -> Result<Response, String> {
        let mut url = url.clone();
        for _ in 0..MAX_REDIRECTS {
            let response = self.send_once(method, &url, headers, body).map_err(|error| error.to_string())?;
            if !matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
                return Ok(response);
            }
            url = within(&url, header(&response, "location").unwrap_or_default())?;
        }
        Err("it redirects in a loop".to_owned())
    }

    fn send_once(
        &self,
        method: &Method,
        url: &Url,
        headers: &BTreeMap<&'static str, String>,
        body: &[u8],
    ) -> attohttpc::Result<Response> {
        let mut request = match *method {
            Method::POST => self.0.post(url).header("content-type", "application/json"),
            Method::DELETE => self.0.delete(url).timeout(Duration::from_secs(1)),
            _ => self.0.get(url),
        };
        let accepted = if method == Method::GET { "text/event-stream" } else { "application/json, text/event-stream" };
        for (name, value) in headers {
            request = request.try_header(*name, value)?;
        }
        request.header("accept", accepted).bytes(body).send()
    }
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_stream(response: &Response) -> bool {
    response.is_success() && header(response, "content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
}

/// The place that a server names, if that is on the same server.
pub(super) fn within(base: &Url, reference: &str) -> Result<Url, String> {
    let url = base.join(reference).ok().filter(|url| url.origin() == base.origin());
    url.ok_or_else(|| "it points to another server, which must not get its headers; use that one's URL".to_owned())
}
